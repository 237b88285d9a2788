"""The only thing that runs a check. It owns the clean tree, `setup`, and the reading of results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from charter.events.requests import CheckPurpose, CheckRun
from charter.events.work import Check
from charter.git.folders import remove
from charter.git.snapshots import with_edits_to
from charter.judge.answers import Key, Ran
from charter.judge.frameworks.collector import Collector
from charter.judge.frameworks.results import NewTest, Results, TestResult, flaky
from charter.judge.ignored import LentFiles, was_written_to
from charter.judge.right_tree import CheckoutPaths, is_plain, variables_for
from charter.judge.slots import HOLDS_EXCLUSIVE, Slot, exclusively, one_of
from charter.judge.trees import Listener, Machine, PreparedTree, SetupFailed
from charter.process.launcher import Ended

DEFAULT_MINUTES = 60
MAX_NAMED_TESTS = 20  # in an event

# Python trusts a .pyc whose source has the same size and second, so one from a check could judge the next edit.
# pnpm 11 may install again before a script, which spoils what setup made.
_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1", "pnpm_config_verify_deps_before_run": "false"}

_PURPOSES: dict[CheckPurpose, str] = {
    "base": ", on the base",
    "originals": ", with the old tests",
    "other_tests": ", of tests that no check runs",
    "suppressions": ", without the new suppressions",
    "ignored_files": ", beside ignored files",
    "hidden": ", with the hidden tests",
    "proof": ", without the change",
    "confirmation": ", once more",
    "wrong_code": ", on wrong code",
    "second_opinion": ", for the second opinion",
}


class HiddenFile(Struct, frozen=True):
    content: bytes
    is_executable: bool


class Variant(Struct, kw_only=True, frozen=True):
    """How a run differs from a whole one on the recorded files alone."""

    only: tuple[TestResult, ...] = ()  # other tests may be left out, and nothing is tried again
    setup_from: str | None = None  # the tree that `setup` sees
    hidden: tuple[tuple[str, HiddenFile], ...] = ()  # more files. Nothing that such a run prints is kept.
    beside: LentFiles | None = None  # ignored files


WHOLE = Variant()


class Checks:
    """The runs of one judgement, in one slot. Asked the same twice, it gives its first answer."""

    def __init__(
        self, machine: Machine, listener: Listener, *, parent: str | None = None, lent: LentFiles | None = None
    ) -> None:
        """Each tree is shown as a commit on `parent`. `lent` are ignored files that every tree gets."""
        self.setup = machine.setup
        self.listener = listener
        self.minutes: float = DEFAULT_MINUTES  # for a check with no limit of its own
        self._machine = machine
        self._parents = (parent,) if parent else ()
        self._lent = lent
        self._slot: Slot | None = None
        self._answers: dict[tuple[str, Check, Variant], Ran] = {}
        self._given_bases: dict[tuple[str, Check], Ran] = {}
        self._laid: tuple[str, Variant] | None = None  # what the folder holds
        self._ran_there: set[Check] = set()
        self._links: list[Path] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._slot:
            self._slot.close()
        self._slot = self._laid = None

    def run(
        self,
        tree: str,
        check: Check,
        purpose: CheckPurpose,
        variant: Variant = WHOLE,
        *,
        again: bool = False,
        new: Sequence[NewTest] = (),
    ) -> Ran:
        """A question about the base may be answered by any earlier run in this run of Charter, such as a landing's.

        A whole run tells whether the tests in `new` stayed apart from the others. It runs no differently for that.
        Raises SetupFailed, and ReadsCheckout rather than run a check that would judge the wrong files.
        """
        if purpose == "base" and (ran := self._given_bases.get((tree, check))):
            return ran
        if not again and (ran := self._answers.get((tree, check, variant))):
            return ran
        if variant != WHOLE:
            ran = self._tries(
                tree, check, purpose, variant, earlier=None if variant.hidden else self._seen(tree, check)
            )
        else:
            known, key = self._machine.answers, self._key(tree, check)
            with known.one_at_a_time(key, self.listener.guard):
                ran = known.get(key)
                if ran is None or again or purpose != "base":
                    ran = self._tries(tree, check, purpose, variant, earlier=ran, new=new)
                    known.put(key, ran)
        self._answers[tree, check, variant] = ran
        return ran

    def take_as_given(self, tree: str, runs: Iterable[Ran]) -> None:
        self._answers |= {(tree, ran.check, WHOLE): ran for ran in runs}

    def take_as_base(self, tree: str, ran: Ran) -> None:
        """Compare with this run, such as one from the log, and never run the base."""
        self._given_bases[tree, ran.check] = ran

    @property
    def has_lent_files(self) -> bool:
        return self._lent is not None

    def known(self, tree: str, check: Check) -> Ran | None:
        """An answer about the base that costs no run."""
        given = self._given_bases.get((tree, check))
        return given or self._answers.get((tree, check, WHOLE)) or self._machine.answers.get(self._key(tree, check))

    def prepare(self, tree: str) -> None:
        """Raises SetupFailed if `setup` fails on this tree."""
        self._laid = None
        self._lay(tree, WHOLE)

    def mend(self, tree: str, check: Check) -> str:
        """The tree that a check's `fix` leaves."""
        assert check.fix
        fixer = replace(check, command=check.fix, report=None)
        self._laid = None
        self._lay(tree, WHOLE)
        self.listener.step(f"mending: {check.fix}")
        self._run_once(fixer, WHOLE)
        self._laid = None
        return with_edits_to(self._tree.git) or tree

    def lock(self, tree: str) -> str:
        """The tree that the `lock` command leaves, or SetupFailed. `setup` does not run first: it would refuse."""
        assert self.setup.lock
        with closing(Slot(self._machine, "review", self.listener)) as slot:  # so the check tree stays warm
            slot.tree.prepare(tree, self._machine.scratch_commit(tree, self._parents), with_setup=False)
            self.listener.step(f"lock: {self.setup.lock}")
            if (ended := slot.tree.run_as_setup(self.setup.lock)).exit_code != 0:
                raise SetupFailed(self.setup.lock, ended)
            return with_edits_to(slot.tree.git) or tree

    @property
    def _tree(self) -> PreparedTree:
        self._slot = self._slot or Slot(self._machine, "check", self.listener)
        return self._slot.tree

    def _key(self, tree: str, check: Check) -> Key:
        return tree, check.command, check.cwd, check.report, self._lent is not None

    def _seen(self, tree: str, check: Check) -> Ran | None:
        """This judgement's latest run of a check on a tree."""
        runs = (
            ran
            for (on, asked, variant), ran in self._answers.items()
            if (on, asked) == (tree, check) and not variant.beside
        )
        return next(reversed(list(runs)), None)

    def _tries(
        self,
        tree: str,
        check: Check,
        purpose: CheckPurpose,
        variant: Variant,
        earlier: Ran | None,
        new: Sequence[NewTest] = (),
    ) -> Ran:
        self._lay(tree, variant, check)
        tries: list[Ran] = []
        try:
            write_files(self._tree.folder, dict(variant.hidden))
            for retry in range(1 if variant.only else check.retries + 1):
                self.listener.step(f"{check.type}{_PURPOSES.get(purpose, '')}: {check.command}")
                command, ended, results = self._run_once(check, variant, () if retry else new)
                run = _summary(check, command, ended, retry, None if variant.hidden else results, earlier)
                left = with_edits_to(self._tree.git) if purpose in ("verdict", "batch") else None
                earlier = Ran(check, run, results, ended.output, None if left == tree else left, tuple(tries))
                tries.append(earlier)
                self.listener.check_ran(tree, purpose, replace(earlier, results=None) if variant.hidden else earlier)
                if run.passed:
                    break
        finally:
            for path, _ in variant.hidden:
                with suppress(OSError):
                    (self._tree.folder / path).unlink()
        if variant.hidden:  # a report or a cache of the run may quote them
            self._lay(tree, replace(variant, hidden=()))
        return tries[-1]

    def _lay(self, tree: str, variant: Variant, check: Check | None = None) -> None:
        """Different checks of one tree follow each other in one folder, so that one can use what another built."""
        wanted = tree, variant
        if self._laid != wanted or check in self._ran_there or variant.hidden:
            self._laid, prepared = None, self._tree
            prepared.prepare(tree, self._machine.scratch_commit(tree, self._parents), setup_from=variant.setup_from)
            lent = [link for files in (self._lent, variant.beside) if files for link in files.lay(prepared.folder)]
            self._laid, self._ran_there, self._links = wanted, set(), [*prepared.links, *lent]
        if check:
            self._ran_there.add(check)

    def _run_once(
        self, check: Check, variant: Variant, new: Sequence[NewTest] = ()
    ) -> tuple[str, Ended, Results | None]:
        """Returns the command as it ran, too."""
        launcher, lent = self._machine.launcher, variant.beside or self._lent
        site = replace(self._tree.site("check"), borrows_from=lent.source if lent else None)
        paths, cwd = CheckoutPaths(self._machine.git, site.folder), site.folder / (check.cwd or "")
        command = aimed = paths.aimed(check.command)
        environment = launcher.environment(site)
        variables = _ENVIRONMENT | {"CHARTER_TREE": str(site.folder)} | paths.aimed_variables(environment)
        variables |= variables_for(command, cwd, environment | variables, paths, self._links, site.scratch)
        variables |= {HOLDS_EXCLUSIVE: "1"} if check.exclusive else {}
        collector = results = None

        def read_results(output: Path) -> None:
            nonlocal results
            results = collector.results(output) if collector else None

        with TemporaryDirectory(prefix="tests-", dir=site.scratch, ignore_cleanup_errors=True) as folder:
            if check.report or not is_plain(command):
                collector = Collector(command, site.folder, cwd, Path(folder), check.report, only=variant.only, new=new)
                command, variables = collector.command, variables | collector.environment(environment | variables)
            with self._its_turn(check):
                start = _time_in(Path(folder))
                ended = launcher.run_shell(
                    command,
                    site,
                    variables,
                    check.timeout_minutes or self.minutes,
                    self.listener.guard,
                    cwd=cwd,
                    read_output=read_results,
                    keep_output=not variant.hidden,
                )
        if collector and results and results.new_tests_apart:
            unread = [*self.setup.build_caches, *(path.name for path in collector.reports())]
            results = replace(results, new_tests_apart=not was_written_to(site.folder, start, unread))
        return aimed, ended, results

    @contextmanager
    def _its_turn(self, check: Check) -> Iterator[None]:
        listener, limit = self.listener, self._machine.check_limit
        with ExitStack() as held:
            if limit:
                held.enter_context(one_of(limit, listener.guard))
            if check.exclusive:
                held.enter_context(
                    exclusively(listener.guard, lambda: listener.step("waiting for another exclusive check"))
                )
            yield


def _time_in(folder: Path) -> int:
    """By the file system's own clock, which lags behind that of the process."""
    folder.touch()
    return folder.stat().st_ctime_ns


def _summary(
    check: Check, command: str, ended: Ended, retry: int, results: Results | None, earlier: Ran | None
) -> CheckRun:
    passed, tests = ended.exit_code == 0, results.tests if results else ()

    def some(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name[:500] for name in names[:MAX_NAMED_TESTS])

    return CheckRun(
        type=check.type,
        command=command,
        written=check.command if command != check.command else None,
        origin="charter.toml",
        required=check.required,
        passed=passed,
        exit_code=ended.exit_code,
        duration_ms=ended.duration_ms,
        output_blob=ended.output_blob,
        cwd=check.cwd,
        criterion=check.criterion,
        retry=retry,
        flaky=passed and retry > 0,
        test_count=len(tests),
        failed_tests=some([test.id for test in tests if test.status == "failed"]),
        flaky_tests=some(
            [*flaky(earlier.results if earlier else None, results), *(each.id for each in tests if each.flaky)]
        ),
    )


def write_files(folder: Path, files: Mapping[str, HiddenFile]) -> None:
    """Whatever is in the way goes, and no link is followed."""
    for name, file in files.items():
        for above in reversed(Path(name).parents[:-1]):
            if (folder / above).is_symlink() or (folder / above).is_file():
                (folder / above).unlink()
        path = folder / name
        remove(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        path.chmod(0o755 if file.is_executable else 0o644)
