"""What a check says of its tests, in the same terms for every framework, and reading that from its records."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import msgspec
from msgspec import Struct

# What a check says of its tests, in the same terms for every framework.

Status = Literal["passed", "skipped", "xfailed", "failed"]  # from best to worst


class TestResult(Struct, frozen=True, omit_defaults=True):
    __test__ = False  # pytest would take this class for a test

    id: str  # the same in any folder, and on any line
    status: Status
    file: str | None  # from the top of the tree
    name: str  # without the file or module, so a moved test keeps it
    bare_name: str  # without parameters too
    message: str = ""
    framework: str = ""
    selector: str = ""  # what the framework's own command line calls this test, if it can name it


class Unloaded(Struct, frozen=True, omit_defaults=True):
    """A file or package that did not import, collect or build. Its tests are in no list."""

    path: str  # from the top of the tree; "." when the framework does not say
    message: str = ""

    def covers(self, test: TestResult) -> bool:
        """Whether this can be why a test of another run is missing."""
        return self.path == "." or f"{test.file}/".startswith(f"{self.path}/")


class Results(Struct, frozen=True, omit_defaults=True):
    tests: tuple[TestResult, ...] = ()  # in the order of their ids
    complete: bool = True  # every run that began reached its last test
    stopped_early: bool = False  # it is not complete, but only because a framework stopped at a failure
    unloaded: tuple[Unloaded, ...] = ()
    frameworks: tuple[str, ...] = ()


# Reading the records that hooks/record.py and hooks/record.cjs write, and joining several runs into one result.

MESSAGE_LIMIT = 1000
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
SEVERITY = get_args(Status)


class Start(Struct, tag="start"):
    framework: str


class Test(Struct, tag="test"):
    name: str
    status: Status
    file: str | None = None
    key: str = ""  # what the id is made of, when that is not the name
    scope: str = ""  # the path or word that the id starts with, when that is not the file
    bare_name: str = ""
    selector: str = ""
    message: str = ""
    repeats: bool = False  # a second record with this id is about the same test, not about a namesake


class NotLoaded(Struct, tag="unloaded"):
    path: str
    message: str = ""


class End(Struct, tag="end"):
    stopped_early: bool = False


Record = Start | Test | NotLoaded | End
Run = list[Record]
_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record)


def read_run(path: Path) -> Run:
    """A run that was killed may end in half a line. It is read up to there, and so has no End."""
    run: Run = []
    for line in path.read_bytes().splitlines():
        try:
            run.append(_decoder.decode(line))
        except ValueError:
            return [record for record in run if not isinstance(record, End)]
    return run


class Tree:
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


def _tests(run: Run, tree: Tree) -> Iterator[TestResult]:
    framework = ""
    namesakes: Counter[str] = Counter()
    for record in run:
        if isinstance(record, Start):
            framework = record.framework
        if not isinstance(record, Test):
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
        yield TestResult(
            id=identity,
            status=record.status,
            file=tree.path(record.file) if record.file else None,
            name=tree.text(record.name),
            bare_name=tree.text(record.bare_name or record.name),
            message=tree.message(record.message),
            framework=framework,
            selector=record.selector if tree.text(record.selector) == record.selector else "",
        )


def join(runs: list[Run], top: Path) -> Results | None:
    """A test that several runs report has the worst of its statuses."""
    tree = Tree(top)
    tests: dict[str, TestResult] = {}
    for run in runs:
        for test in _tests(run, tree):
            if test.id not in tests or SEVERITY.index(test.status) > SEVERITY.index(tests[test.id].status):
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
    )


# JUnit XML, which nearly every framework can write.


def read_report(path: Path, cwd: Path) -> Run:
    """A report that cannot be read is a run that did not end."""
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return [Start("junit")]
    if root.tag not in ("testsuites", "testsuite"):
        return [Start("junit")]
    return [Start("junit"), *_cases(root, cwd), End()]


def _cases(root: Element, cwd: Path) -> Iterator[Record]:
    for suite in root.iter():
        for case in suite.iterfind("testcase"):
            name = case.get("name", "")
            file = case.get("file") or suite.get("file")
            file = str(cwd / file) if file else None
            status, message = _outcome(case)
            if case.find("error[@message='collection failure']") is not None:  # pytest's word for it
                yield NotLoaded(file or str(cwd / f"{name.replace('.', '/')}.py"), message)
                continue
            scope = case.get("classname") or suite.get("name", "")
            bare_name = re.split(r"\s*[\[(]", name)[0]
            yield Test(name, status, file, scope=scope, bare_name=bare_name, message=message)


def _outcome(case: Element) -> tuple[Status, str]:
    for problem in (*case.iterfind("failure"), *case.iterfind("error")):
        return "failed", problem.get("message") or problem.text or ""
    for skip in case.iterfind("skipped"):
        return ("xfailed" if skip.get("type") == "pytest.xfail" else "skipped"), ""
    return ("skipped" if case.get("status") in ("notrun", "disabled", "skipped") else "passed"), ""
