"""What the judge is given: a change from one tree to another, and the policy that it is judged by."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Literal, get_args

from msgspec import Struct, field

from charter.events.requests import CheckPurpose
from charter.events.work import Check
from charter.git.contents import TreeFiles, laid_over
from charter.git.repository import Git
from charter.judge.answers import Ran
from charter.judge.checks import Checks, HiddenFile
from charter.judge.files.splitting import split
from charter.judge.files.values import Overlay, Split, TestChange, TestKey
from charter.judge.frameworks.results import NewTest
from charter.judge.ignored import LentFiles
from charter.judge.linked import files_that_may_link
from charter.names import matcher

Question = Literal[
    "mending",  # bring lock files and formatting up to date, and take in what the checks rewrite
    "results",  # did the checks really run, and pass?
    "tests_kept",  # does every test that ran before still run?
    "hidden",
    "rules",  # does it add a secret, take a shortcut, or change what it is judged by?
    "originals",  # does it pass only by its changes to tests, their settings or suppressions?
    "proof",
    "requirements",  # does each have a linked test?
    "second_opinion",
]
SecretFinder = Callable[[bytes], Iterable[tuple[int, bytes]]]  # each secret in a file, with its line
EVERYTHING: frozenset[Question] = frozenset(get_args(Question))

# A person has approved what a change does to its tests and rules, or has seen the whole of it.
Approval = Literal["edits_to_tests", "whole"]
_SPARED: dict[Approval | None, set[Question]] = {
    None: set(),
    "edits_to_tests": {"rules", "originals"},  # source that came later may still skip a test
    "whole": {"rules", "originals", "tests_kept"},
}


class Repository:
    """All that the judge asks of git."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self.root = str(git.work_tree)
        self.changed_paths = git.changed_paths
        self.files = lru_cache(maxsize=8)(partial(TreeFiles, git))

    def laid_over(self, under: TreeFiles, overlay: Overlay | Mapping[str, bytes], other: TreeFiles) -> str:
        return laid_over(self._git, under, overlay, other)

    def files_that_may_link(self, tree: str) -> list[str]:
        return files_that_may_link(self._git, tree)

    def holds(self, tree: str, text: bytes) -> bool:
        return self._git.run("grep", "-qF", "-f", "-", tree, stdin=text, ok=(0, 1)).returncode == 0


class Leave(Struct, kw_only=True, frozen=True):
    """Which files count as tests, and which tests a change may alter or remove."""

    protected: tuple[str, ...] = ()
    may_change: tuple[str, ...] = ()
    free_tests: frozenset[TestKey] = frozenset()  # those that its thread added, or whose requirement changed
    free_files: Mapping[str, str] = {}  # the git object of each test file that this work alone wrote
    may_vanish: frozenset[str] = frozenset()  # the ids of tests whose loss a person has approved


class Second(Struct, kw_only=True, frozen=True):
    """Another agent's solution to the same task. `task` is the text that both were given."""

    base_tree: str
    tree: str
    task: str
    was_shown: bool = False  # the change's author has seen one of its tests fail


class Requirements(Struct, kw_only=True, frozen=True):
    """The parts of a spec that a change is to build, by their refs."""

    to_build: tuple[str, ...] = ()
    to_prove: frozenset[str] = frozenset()  # those that are new or changed
    held_by: Callable[[str], Sequence[str]]  # the refs that a link counts for. It raises BadInput if it names nothing.


class Policy(Struct, kw_only=True, frozen=True):
    checks: tuple[Check, ...]
    asks: frozenset[Question] = EVERYTHING
    purpose: CheckPurpose = "verdict"  # of the checks' runs on the change itself
    every_check: bool = False  # also those whose `paths` the change does not touch
    leave: Leave = field(default_factory=Leave)
    own_rules: tuple[str, ...] = ()  # the files that say what the change should do, and how it is judged
    approval: Approval | None = None
    hidden: Mapping[str, HiddenFile] = {}
    second: Second | None = None
    requirements: Requirements | None = None
    flaky: frozenset[str] = frozenset()  # tests that have both passed and failed on one tree
    secrets_in: SecretFinder | None = None

    def is_asked(self, question: Question) -> bool:
        return question in self.asks and question not in _SPARED[self.approval]


class Change(Struct, frozen=True, dict=True):
    """Moving work onto another base makes a new one."""

    repository: Repository
    base_tree: str
    tree: str
    ignored: LentFiles | None = None  # ignored files that its author made
    trusted_tree: str | None = None  # the base without edits that nobody has accepted
    authors: Mapping[str, str] = {}  # who made those edits, by path
    batch: tuple[str, str] | None = None  # if it shares whole runs with other changes: the trees beneath and above all
    parts: tuple["Change", ...] = ()  # if it is such a batch: those changes, in order

    @property
    def checked_base(self) -> str:
        return self.batch[0] if self.batch else self.base_tree

    @property
    def checked_tree(self) -> str:
        return self.batch[1] if self.batch else self.tree

    @property
    def old(self) -> TreeFiles:
        return self.repository.files(self.base_tree)

    @property
    def new(self) -> TreeFiles:
        return self.repository.files(self.tree)

    @cached_property
    def paths(self) -> list[str]:
        return self.repository.changed_paths(self.base_tree, self.tree)

    @cached_property
    def with_inherited(self) -> "Change":
        """The change from before the edits in its base that nobody has accepted."""
        return (
            Change(self.repository, self.trusted_tree, self.tree, authors=self.authors) if self.trusted_tree else self
        )

    def checks(self, policy: Policy) -> list[Check]:
        """Those that apply to it."""
        paths = [*self.paths, *policy.hidden]
        return [
            check
            for check in dict.fromkeys(policy.checks)
            if policy.every_check or not check.paths or any(map(matcher(check.paths), paths))
        ]

    def required_checks(self, policy: Policy) -> list[Check]:
        return [check for check in self.checks(policy) if check.required]

    def split(self, policy: Policy, guard: Callable[[], None] = lambda: None) -> Split:
        """The change taken apart into its source and its tests. `guard` may raise to stop that."""
        for checks, leave, found in self._splits:
            if (checks, leave) == (policy.checks, policy.leave):
                return found
        for files in (self.old, self.new):
            guard()
            files.load(self.paths)
        leave, entries = policy.leave, self.old.entries
        # Once others have written in a thread's file, only the thread's own tests in it are free.
        whole = [path for path, name in leave.free_files.items() if path in entries and entries[path].name == name]
        free = [*leave.free_tests, *((path, (), None) for path in whole)]
        root = self.repository.root
        found = split(
            self.old, self.new, self.paths, policy.checks, leave.protected, leave.may_change, root, free, guard
        )
        self._splits.append((policy.checks, leave, found))
        return found

    @cached_property
    def _splits(self) -> list[tuple[tuple[Check, ...], Leave, Split]]:
        return []

    def over_new(self, overlay: Overlay | Mapping[str, bytes]) -> str:
        return self.repository.laid_over(self.new, overlay, self.old)

    def with_old_tests(self, policy: Policy, check: Check | None = None) -> str:
        """The new source with the old tests. New files that the check names stay, or it could not even start."""
        named = self.new_tests_named_by(policy, check) if check else ()
        return self.over_new({path: data for path, data in self.split(policy).originals.items() if path not in named})

    def with_old_source(self, policy: Policy) -> str:
        """The old source with the new tests."""
        return self.repository.laid_over(self.old, self.split(policy).proof, self.new)

    def new_tests_named_by(self, policy: Policy, check: Check) -> list[str]:
        added = (path for path, content in self.split(policy).originals.items() if content is None)
        words = f"/{check.command}".replace(" ", "/")
        return [path for path in added if path in check.command or f"/{path.rpartition('/')[2]}" in words]

    def inert_new_tests(self, policy: Policy, guard: Callable[[], None]) -> list[NewTest]:
        """The tests that it adds, if it does nothing else to tests, and if loading their files is harmless."""
        if not (self.paths and self.split(policy, guard).only_adds_inert_tests) or self.trusted_tree:
            return []
        new: list[NewTest] = []
        for rank, part in enumerate(self.parts or [self], 1):
            if (split := part.split(policy, guard)).tests and not split.only_adds_inert_tests:
                return []
            files = {test.path for test in split.tests}.difference(split.moves.values())
            new += [NewTest(path, None, rank) for path in sorted(files) if path not in part.old.entries]
            new += [NewTest(test.path, test.name, rank) for test in split.tests if test.name is not None]
        return new

    def hidden_tests(self, policy: Policy) -> list[TestChange]:
        """The tests that the hidden files add to the base or alter in it."""
        if not policy.hidden:
            return []
        with_hidden = _WithHidden(self.old, policy.hidden)
        found = split(self.old, with_hidden, list(policy.hidden), (), (), (), self.repository.root)
        return [change for change in found.tests if change.kind != "removed"]

    def result_of(self, check: Check, policy: Policy, checks: Checks) -> Ran:
        """The check's whole run with the change."""
        new = self.inert_new_tests(policy, checks.listener.guard) if policy.is_asked("originals") or self.parts else ()
        return checks.run(self.checked_tree, check, policy.purpose, new=new)

    def result_without(self, check: Check, checks: Checks, *, again: bool = False) -> Ran:
        return checks.run(self.checked_base, check, "base", again=again)


class _WithHidden:
    """Hidden files are in no git store until they land."""

    def __init__(self, under: TreeFiles, hidden: Mapping[str, HiddenFile]) -> None:
        self._under = under
        self._hidden = hidden

    def read(self, path: str) -> bytes | None:
        return self._hidden[path].content if path in self._hidden else self._under.read(path)

    def paths(self) -> Sequence[str]:
        return list({*self._under.paths(), *self._hidden})

    def contains(self, word: str) -> bool:
        return self._under.contains(word)
