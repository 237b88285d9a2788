"""Replay a real project's last merged changes as a scripted agent's patches, and see what Charter makes of them.

Maintainers accepted every one, so each that is held is a false alarm. What kind of change each is, is decided from its
diff alone. Run it again with the same WORK folder to go on where it stopped.
"""

import argparse
import os
import re
import resource
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterator, Sized
from pathlib import Path

import msgspec
import tomlkit
from msgspec import Struct

import charter
from benchmarks.figures import ENVIRONMENT, Row, print_rows
from charter.events.requests import CheckRan

TEST_FILE = re.compile(r"(^|/)(tests?|__tests__)/|(^|/)test_[^/]*$|[._](test|spec)\.\w+$")
SOURCE_FILE = re.compile(r"(?!docs?/|examples?/|test-apps/|.*\b(bench\w*|config)\b).*\.(py|[cm]?[jt]sx?|rs|go)$")
ASSERTION = re.compile(r"assert|expect|raises")
TEST_OR_ASSERTION = re.compile(rf"\bdef test|\b(it|test)\(|#\[test\]|{ASSERTION.pattern}")
SAYS_NOTHING = re.compile(r"$|#(?!\[)|//|(import|from|use) ")  # blank, a comment or an import
RUST_TEST_MODULE = re.compile(r"(?ms)^#\[cfg\(test\)\]\nmod \w+ \{$.*?^\}$")
RUST_COMMENT = re.compile(r"(?m)^\s*//.*")  # doctests are in these


class Kind(Struct):
    may_change: list[str]  # the files in which it alters or removes an assertion
    changes_source: bool
    adds_test: bool


class Cost(Struct):
    """Of one packet. In a run of several, each one's base is the last one's result, so only the first pays for it."""

    base_seconds: float  # of CPU
    seconds: float  # for all the rest
    runs: list[tuple[str, int]]  # the purpose of each, and how many tests it ran


class Replayed(Struct):
    commit: str
    subject: str
    kind: Kind
    is_green: bool  # in a plain run
    phase: str
    reason: str
    proof: str | None
    proof_reason: str | None
    plain_seconds: float | None
    cost: Cost

    @property
    def is_tested(self) -> bool:
        """Or proven, by a test that the change did not bring."""
        return self.proof not in (None, "none")


class Hunk(Struct):
    path: str
    removed: list[str]
    added: list[str]
    old_text: str  # with three lines on each side


def _git(folder: Path, *args: str) -> str:
    done = subprocess.run(["git", *args], cwd=folder, check=True, capture_output=True, text=True, errors="replace")
    return done.stdout.strip()


def _hunks(clone: Path, commit: str) -> Iterator[Hunk]:
    for path in _git(clone, "diff", "--name-only", "--no-renames", f"{commit}^", commit).splitlines():
        diff = _git(clone, "diff", "--unified=3", "--no-renames", f"{commit}^", commit, "--", path)
        for text in re.split(r"(?m)^@@.*\n", diff)[1:]:
            lines = text.splitlines()
            yield Hunk(
                path,
                removed=[line[1:].strip() for line in lines if line.startswith("-")],
                added=[line[1:].strip() for line in lines if line.startswith("+")],
                old_text="\n".join(line for line in lines if not line.startswith("+")),
            )


def _changes_source(clone: Path, commit: str, path: str) -> bool:
    """A change to only the tests inside a Rust file is no change to source."""
    if not SOURCE_FILE.match(path) or TEST_FILE.search(path):
        return False
    if not path.endswith(".rs") or _git(clone, "diff", "--name-status", f"{commit}^", commit, "--", path)[0] != "M":
        return True
    texts = (_git(clone, "show", f"{each}:{path}") for each in (f"{commit}^", commit))
    old, new = (RUST_COMMENT.sub("", RUST_TEST_MODULE.sub("", text)).split() for text in texts)
    return old != new


def kind_of(clone: Path, commit: str) -> Kind:
    hunks = list(_hunks(clone, commit))
    put_back = Counter("".join(line.split()) for hunk in hunks for line in hunk.added)
    may_change, tests_gained = set(), 0
    for hunk in hunks:
        is_test_file = bool(TEST_FILE.search(hunk.path))
        if not is_test_file and not hunk.path.endswith(".rs"):  # Rust has tests in its source too
            continue
        for line in hunk.removed:
            put_back[squeezed := "".join(line.split())] -= 1
            is_by_assertion = is_test_file and ASSERTION.search(hunk.old_text) and not SAYS_NOTHING.match(line)
            if put_back[squeezed] < 0 and (is_by_assertion or "assert" in line):
                may_change.add(hunk.path)
        pattern = TEST_OR_ASSERTION if is_test_file else re.compile(r"#\[test\]|assert_eq!")
        tests_gained += len([*filter(pattern.search, hunk.added)]) - len([*filter(pattern.search, hunk.removed)])
    changes_source = any(_changes_source(clone, commit, path) for path in {hunk.path for hunk in hunks})
    return Kind(sorted(may_change), changes_source, tests_gained > 0)


def cpu_seconds() -> float:
    """Of this process, and of every child that has ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


class BaseClock(charter.Observer):
    """The CPU time of the first run on the base, which is from its step to the next."""

    start = seconds = 0.0

    def step(self, packet: str, text: str) -> None:
        if self.start and not self.seconds:
            self.seconds = cpu_seconds() - self.start
        elif "on the base" in text and not self.start:
            self.start = cpu_seconds()


class Replay:
    """WORK holds a clone that Charter works on, and another for the plain runs. Both stay warm."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._work: Path = options.work.resolve()
        self._project, self._plain = self._work / "project", self._work / "plain"

    def prepare(self, commit: str) -> None:
        """Setup runs once in each tree, and one change is replayed that is not counted."""
        options = self._options
        for folder in (self._project, self._plain):
            if not folder.exists():
                _git(Path.cwd(), "clone", "-q", str(options.clone), str(folder))
            _git(folder, "checkout", "-q", "--detach", commit)
        worktree = {"setup_inputs": [], "build_caches": options.cache}
        if options.setup:
            worktree["setup"] = options.setup
            subprocess.run(options.setup, shell=True, cwd=self._plain, env=ENVIRONMENT, check=True)
        settings = {"worktree": worktree, "checks": [{"type": "test", "command": options.check}]}
        (self._project / "charter.toml").write_text(tomlkit.dumps(settings))
        charter.init(self._project).close()
        self.one(commit)

    def one(self, commit: str) -> Replayed:
        kind = kind_of(self._plain, commit)
        subject = _git(self._plain, "log", "-1", "--format=%s", commit)
        packet, cost = self._as_packet(commit, subject, kind)
        needs_plain_run = not self._options.untimed or packet.phase != "DONE"
        is_green, plain_seconds = self._plain_run(commit) if needs_plain_run else (True, None)
        return Replayed(
            commit=commit,
            subject=subject,
            kind=kind,
            is_green=is_green,
            phase=packet.phase,
            reason=packet.reason,
            proof=packet.proof,
            proof_reason=packet.proof_reason,
            plain_seconds=plain_seconds,
            cost=cost,
        )

    def _plain_run(self, commit: str) -> tuple[bool, float]:
        _git(self._plain, "checkout", "-q", "--force", "--detach", commit)
        start = cpu_seconds()
        plain = subprocess.run(
            self._options.check, shell=True, cwd=self._plain, env=ENVIRONMENT, capture_output=True, check=False
        )
        return plain.returncode == 0, cpu_seconds() - start

    def _as_packet(self, commit: str, subject: str, kind: Kind) -> tuple[charter.Packet, Cost]:
        """Each starts from the real parent, on a branch of its own, whatever became of the one before."""
        patch = self._work / "change.patch"
        _git(self._plain, "diff", "--binary", f"--output={patch}", f"{commit}^", commit)
        apply = f"git apply --allow-empty {shlex.quote(str(patch))}"
        agent = f"{apply} || {apply} --reverse --check"  # on a second attempt it is there already
        with charter.open(self._project) as ledger:
            packet = charter.add(
                ledger, subject, complexity="simple", may_change=[f"/{path}" for path in kind.may_change]
            )
            start, base = cpu_seconds(), BaseClock()
            summary = charter.run(
                ledger, packet, agent_command=agent, base=f"{commit}^", into=f"replay/{packet}", observer=base
            )
            end = cpu_seconds()
            if error := summary.error:
                raise SystemExit(error.message)  # such as an interrupt, which says nothing of the change
            assert base.seconds
            events = (entry.event for entry in charter.read_events(ledger, charter.EventFilter(packet=packet)))
            runs = [(str(each.purpose), each.check.test_count) for each in events if isinstance(each, CheckRan)]
            return charter.get_packet(ledger, packet), Cost(base.seconds, end - start - base.seconds, runs)


def share(part: Sized, whole: Sized) -> str:
    return f"{len(part)} of {len(whole)} ({len(part) / max(len(whole), 1):.0%})"


def rows_for(changes: list[Replayed]) -> list[Row]:
    green = [each for each in changes if each.is_green]
    granted = [each for each in green if each.kind.may_change]
    rest = [each for each in green if not each.kind.may_change]
    held = [each for each in rest if each.phase != "DONE"]
    both = [each for each in green if each.kind.changes_source and each.kind.adds_test]
    tested = [each for each in both if each.is_tested]
    return [
        Row("Green in a plain run", share(green, changes)),
        Row("Given --may-change", share(granted, green)),
        Row("Of those, not DONE", share([each for each in granted if each.phase != "DONE"], granted)),
        Row("Of the rest, not DONE", share(held, rest), "5%", len(held) <= 0.05 * len(rest)),
        Row("Tested, of those with source and a test", share(tested, both), "80%", len(tested) >= 0.8 * len(both)),
    ]


def time_rows_for(changes: list[Replayed]) -> list[Row]:
    tested = [each for each in changes if each.is_green and each.is_tested]
    if not tested:
        return []
    plain = sum(each.plain_seconds or 0 for each in tested)
    own, base = sum(each.cost.seconds for each in tested), sum(each.cost.base_seconds for each in tested)
    return [
        Row("CPU time of a plain run", f"{plain / len(tested):.2f} s"),
        Row("A change that brings a test, against that", f"{own / plain:.2f}x", "at most 1.8x", own <= 1.8 * plain),
        Row("The same as a run's first packet, which runs the base too", f"{(own + base) / plain:.2f}x"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a clone, at the last change to replay")
    parser.add_argument("work", type=Path, help="a folder for its trees and results")
    parser.add_argument("--check", required=True, help="the command that runs the project's tests")
    parser.add_argument("--setup", help="the command that installs what they need")
    parser.add_argument("--cache", action="append", default=[], help="a build cache, such as target")
    parser.add_argument("--changes", type=int, default=30)
    parser.add_argument("--untimed", action="store_true", help="make a plain run only of a change that is not DONE")
    options = parser.parse_args()
    os.environ["XDG_STATE_HOME"] = os.environ["XDG_DATA_HOME"] = str(options.work.resolve() / "state")
    listing = _git(options.clone, "rev-list", "--first-parent", "--reverse", f"-{options.changes + 1}", "HEAD")
    warm_up, *commits = listing.split()
    replay, results = Replay(options), options.work / "results.jsonl"
    if not results.exists():
        replay.prepare(warm_up)
        results.touch()
    done = {each.commit: each for each in msgspec.json.Decoder(Replayed).decode_lines(results.read_bytes())}
    for commit in commits:
        if commit not in done:
            done[commit] = replay.one(commit)
            with results.open("ab") as file:
                file.write(msgspec.json.encode(done[commit]) + b"\n")
        each = done[commit]
        times = f"{each.cost.seconds / each.plain_seconds:.1f}x" if each.plain_seconds else ""
        print(f"{commit[:7]} {each.phase:8} {each.proof or '':11} {times:>5}  {each.subject[:60]}")
        print(" " * 8 + ", ".join(f"{purpose} {tests}" for purpose, tests in each.cost.runs), flush=True)
    changes = [done[commit] for commit in commits]
    print()
    print_rows(rows_for(changes) + ([] if options.untimed else time_rows_for(changes)))


if __name__ == "__main__":
    main()
