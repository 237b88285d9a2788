"""JUnit XML, which nearly every framework can write."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from charter.frameworks.records import End, NotLoaded, Record, Run, Start, Test
from charter.frameworks.results import Status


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
