"""JUnit XML, which nearly every framework can write."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from charter.judge.frameworks.records import End, NotLoaded, Records, Start, TestEnded
from charter.judge.frameworks.results import Status

NODES_CLASS = "test"  # Node gives every test this class name
SUFFIXES = (".java", ".kt", ".scala", ".groovy", ".cs", ".fs", ".vb", ".php", ".swift", ".py")
INSTALLED = ("node_modules", "site-packages")
DECLARATION = re.compile(rb"^[\w \t]*\b(?:class|object) +(\w+)", re.MULTILINE)


def read_report(path: Path, cwd: Path, classes: "ClassFiles") -> Records:
    """A report that cannot be read is a run that did not end."""
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return [Start("junit")]
    if root.tag not in ("testsuites", "testsuite"):
        return [Start("junit")]

    run: Records = [Start("junit")]
    failed: dict[tuple[str, str, str | None], TestEnded] = {}
    for case, suites in _cases(root):
        name, class_name = case.get("name", ""), case.get("classname")
        scope = class_name or suites[-1].get("name", "")
        written = case.get("file") or suites[-1].get("file")
        file = str(cwd / written) if written else None
        status, message = _outcome(case)
        if case.find("error[@message='collection failure']") is not None:  # pytest's word for it
            run.append(NotLoaded(file or str(cwd / f"{name.replace('.', '/')}.py"), message))
            continue
        bare_name = re.split(r"\s*[\[(]", name)[0]
        if class_name == NODES_CLASS:
            titles = "".join(f"{suite.get('name')} > " for suite in suites if suite.tag == "testsuite")
            name, bare_name, scope = titles + name, titles + bare_name, file or scope
        elif file is None:
            file = str(cwd / scope) if os.path.isfile(cwd / scope) else classes.find(scope, path)
        # A case that comes again after it failed was tried again. After it passed, the next one is a namesake.
        if test := failed.pop((scope, name, file), None):
            test.status, test.message, test.flaky = status, message, True
        else:
            flaky = any(child.tag in ("flakyFailure", "flakyError") for child in case)
            run.append(
                test := TestEnded(name, status, file, scope=scope, bare_name=bare_name, message=message, flaky=flaky)
            )
        if status == "failed":
            failed[scope, name, file] = test
    return [*run, End()]


def _cases(root: Element) -> Iterator[tuple[Element, tuple[Element, ...]]]:
    """Each case, with the elements around it."""
    pending: list[tuple[Element, ...]] = [(root,)]
    while pending:
        suites = pending.pop()
        yield from ((case, suites) for case in suites[-1].iterfind("testcase"))
        pending += ((*suites, child) for child in reversed(suites[-1]) if child.tag != "testcase")


def _outcome(case: Element) -> tuple[Status, str]:
    for problem in (*case.iterfind("failure"), *case.iterfind("error")):
        return "failed", problem.get("message") or problem.text or ""
    for skip in case.iterfind("skipped"):
        return ("xfailed" if skip.get("type") == "pytest.xfail" else "skipped"), ""
    return ("skipped" if case.get("status") in ("notrun", "disabled", "skipped") else "passed"), ""


class ClassFiles:
    """The file of a class such as `shop.CartTest$Empty`, `Tests\\Unit\\CartTest` or `tests.test_cart.TestCart`."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._found: dict[tuple[str, Path], str | None] = {}

    def find(self, class_name: str, report: Path) -> str | None:
        """None unless one file fits best: by the package's folders, and then by lying near the report."""
        if (class_name, report) not in self._found:
            files, package = self._candidates(re.split(r"[.\\]|::", re.split(r"[$+(<\[]", class_name)[0]))
            ranks = {file: _fit(file, package, report) for file in files}
            best = [file for file in files if ranks[file] == max(ranks.values())]
            self._found[class_name, report] = str(best[0]) if len(best) == 1 else None
        return self._found[class_name, report]

    def _candidates(self, parts: list[str]) -> tuple[list[Path], list[str]]:
        """The files that may hold a class, and the package that they should lie in."""
        if not all(part.isidentifier() for part in parts):
            return [], []
        if files := self._by_stem.get(parts[-1]):
            return files, parts[:-1]
        for end in range(len(parts) - 1, 0, -1):  # a class in a Python module, or in another class
            if files := [file for file in self._by_stem.get(parts[end - 1], []) if parts[-1] in _declared_in(file)]:
                return files, parts[: end - 1]
        return self._by_class.get(parts[-1], []), parts[:-1]

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for folder, folders, names in os.walk(self._top):
            folders[:] = [name for name in folders if not name.startswith(".") and name not in INSTALLED]
            for name in names:
                if name.endswith(SUFFIXES):
                    files[os.path.splitext(name)[0]].append(Path(folder, name))
        return files

    @cached_property
    def _by_class(self) -> dict[str, list[Path]]:
        """Kotlin and C# let a file have another name than its class."""
        files = defaultdict(list)
        for file in (file for each in self._by_stem.values() for file in each if file.suffix not in (".py", ".java")):
            for name in _declared_in(file):
                files[name].append(file)
        return files


def _declared_in(file: Path) -> set[str]:
    with suppress(OSError):
        if file.is_file():
            return {name.decode() for name in DECLARATION.findall(file.read_bytes())}
    return set()


def _fit(file: Path, package: list[str], report: Path) -> tuple[int, int]:
    folders = re.split(r"[/.]", str(file.parent).lower())  # C# has folders such as Shop.Tests
    same = [folder == part.lower() for folder, part in zip(reversed(folders), reversed(package), strict=False)]
    return [*same, False].index(False), len(os.path.commonpath([file, report]))
