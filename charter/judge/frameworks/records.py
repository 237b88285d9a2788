"""Reading the records that hooks/record.py and hooks/record.cjs write, and joining several runs into one result."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec
from msgspec import Struct

from charter.judge.frameworks.results import NewTest, Results, Status, TestResult, Unloaded

MESSAGE_LIMIT = 1000
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
SEVERITY = get_args(Status)
BY_TITLE = ("node", "jest", "vitest", "mocha")


class Start(Struct, tag="start"):
    framework: str


class TestEnded(Struct, tag="test"):
    name: str
    status: Status
    file: str | None = None
    key: str = ""  # what the id is made of, when that is not the name
    scope: str = ""  # the path or word that the id starts with, when that is not the file
    bare_name: str = ""
    selector: str = ""
    message: str = ""
    repeats: bool = False  # a second record with this id is about the same test, not about a namesake
    flaky: bool = False
    process: str = ""  # tests of one run with the same word here can change what each other sees
    in_order: bool = False  # it ran alone in its process, after those whose records come before


class NotLoaded(Struct, tag="unloaded"):
    path: str
    message: str = ""


class Watching(Struct, tag="watching"):
    """The state that tests share has been noted."""


class Unchanged(Struct, tag="unchanged"):
    """The tests since `Watching` have left it as it was."""


class End(Struct, tag="end"):
    stopped_early: bool = False


Record = Start | TestEnded | NotLoaded | Watching | Unchanged | End
Records = list[Record]
_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def read_run(path: Path) -> Records:
    """A run that was killed may end in half a line. It is read up to there, and so has no End."""
    run: Records = []
    for line in path.read_bytes().splitlines():
        try:
            run.append(_decoder.decode(line))
        except ValueError:
            return [record for record in run if not isinstance(record, End)]
    return run


class _Tree:
    """Takes the tree's own folder out of paths and text."""

    def __init__(self, top: Path) -> None:
        self.top = top.resolve()
        spellings = sorted({str(top.absolute()), str(self.top)}, key=len, reverse=True)
        self._mentions = re.compile(f"(?:file://)?(?:{'|'.join(map(re.escape, spellings))})(/|(?![\\w-]))")
        self._paths: dict[str, str | None] = {}

    def path(self, path: str) -> str | None:
        if path not in self._paths:
            written = self.top / os.path.normpath(path)
            inside = [each for each in (written, written.resolve()) if each.is_relative_to(self.top)]
            self._paths[path] = inside[0].relative_to(self.top).as_posix() if inside else None
        return self._paths[path]

    def text(self, text: str) -> str:
        return self._mentions.sub(lambda mention: "" if mention[1] else ".", text)

    def message(self, text: str) -> str:
        return self.text(COLOUR.sub("", text)).strip()[:MESSAGE_LIMIT]


def _tests(run: Records, tree: _Tree) -> Iterator[tuple[TestEnded, TestResult]]:
    framework = ""
    namesakes: Counter[str] = Counter()
    for record in run:
        if isinstance(record, Start):
            framework = record.framework
        if not isinstance(record, TestEnded):
            continue
        scope = record.scope or record.file or ""
        if os.path.isabs(scope):
            scope = tree.path(scope) or os.path.basename(scope)
        identity = tree.text(record.key or record.name)
        if scope:
            identity = f"{scope}::{identity}"
        namesakes[identity] += 1
        if namesakes[identity] > 1 and not record.repeats:
            identity += f" #{namesakes[identity]}"
        test = TestResult(
            id=identity,
            status=record.status,
            file=tree.path(record.file) if record.file else None,
            name=tree.text(record.name),
            bare_name=tree.text(record.bare_name or record.name),
            message=tree.message(record.message),
            framework=framework,
            selector=record.selector if tree.text(record.selector) == record.selector else "",
            flaky=record.flaky and record.status == "passed",
        )
        yield record, test


def join(runs: list[Records], top: Path, new: Sequence[NewTest] = ()) -> Results | None:
    """A test that several runs report has the worst of its statuses."""
    tree = _Tree(top)
    tests: dict[str, TestResult] = {}
    processes: defaultdict[tuple[int, str], list[_Placed]] = defaultdict(list)
    for number, run in enumerate(runs):
        for (record, test), left_no_mark in zip(_tests(run, tree), _left_no_mark(run), strict=True):
            processes[number, record.process].append(_Placed(test, record.in_order, left_no_mark))
            if test.id not in tests or _severity(test) > _severity(tests[test.id]):
                tests[test.id] = test
    records = [record for run in runs for record in run]
    unloaded = {tree.path(each.path) or ".": each.message for each in records if isinstance(each, NotLoaded)}
    last_records = [run[-1] for run in runs if run]
    cut_short = any(not isinstance(last, End) for last in last_records)
    stopped = any(isinstance(last, End) and last.stopped_early for last in last_records)
    if not (tests or unloaded or cut_short):
        return None
    return Results(
        tests=tuple(tests[identity] for identity in sorted(tests)),
        complete=not (cut_short or stopped),
        stopped_early=stopped and not cut_short,
        unloaded=tuple(Unloaded(path, tree.message(unloaded[path])) for path in sorted(unloaded)),
        frameworks=tuple(sorted({each.framework for each in records if isinstance(each, Start)})),
        new_tests_apart=not (cut_short or stopped or unloaded) and _ran_apart(new, tests.values(), processes.values()),
    )


def _severity(test: TestResult) -> tuple[int, bool]:
    return SEVERITY.index(test.status), test.flaky


class _Placed(NamedTuple):
    test: TestResult
    in_order: bool
    left_no_mark: bool


def _left_no_mark(run: Records) -> list[bool]:
    """For each of its tests."""
    answers: list[bool] = []
    start = 0
    for record in run:
        if isinstance(record, TestEnded):
            answers.append(False)
        elif isinstance(record, Watching):
            start = len(answers)
        elif isinstance(record, Unchanged):
            answers[start:] = [True] * (len(answers) - start)
    return answers


def _ran_apart(new: Sequence[NewTest], tests: Collection[TestResult], processes: Iterable[list[_Placed]]) -> bool:
    """In each process, all tests have one rank, or no test ran after a newer one that may have left a mark."""
    if not new or (ranks := _ranks(new, tests)) is None:
        return False
    for process in processes:
        if len({ranks.get(each.test.id, 0) for each in process}) == 1:
            continue
        newest_mark = 0
        for each in process:
            rank = ranks.get(each.test.id, 0)
            if rank < newest_mark or not each.in_order:
                return False
            newest_mark = newest_mark if each.left_no_mark else rank
    return True


def _ranks(new: Sequence[NewTest], tests: Collection[TestResult]) -> dict[str, int] | None:
    """By id. None if a new test cannot be told from the old ones. One in another language is another check's."""
    if any(test.file is None or test.framework == "junit" for test in tests):
        return None
    new_files = {each.file: each.rank for each in new if each.name is None}
    ranks = {test.id: new_files[test.file] for test in tests if test.file in new_files}
    by_name: defaultdict[str, list[TestResult]] = defaultdict(list)
    for test in tests:
        by_name[_own_name(test)].append(test)
    files = {test.file or "" for test in tests}
    languages = set(map(_language, files))
    for file, name, rank in new:
        if name is None or _language(file) not in languages:
            continue
        if new_files.get(file) == rank:
            if file not in files and by_name[name]:
                return None  # cargo names only the first file of a program
            continue
        found = [test for test in by_name[name] if test.file == file]
        if any(_language(file) == ".py" and test.bare_name != name for test in found):  # it may be inherited
            found = [test for test in by_name[name] if test.bare_name != name or test.file == file]
        if len({test.id if test.framework in BY_TITLE else (test.file, test.bare_name) for test in found}) != 1:
            return None
        ranks |= {test.id: rank for test in found}
    return ranks


def _own_name(test: TestResult) -> str:
    return test.name.rpartition(" > ")[2] if test.framework in BY_TITLE else re.split(r"::|\.", test.bare_name)[-1]


def _language(path: str) -> str:
    return re.sub(r"\.[cm]?[jt]sx?", ".js", os.path.splitext(path)[1])
