"""Which files may link tests to the spec, and which results belong to a linked test. It loads no parser."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from posixpath import dirname

from charter.git.repository import Git
from charter.judge.frameworks.results import Results, TestResult

_MAY_LINK = r"(#|/|\*|-|;|%|!|')[[:blank:]]*spec:"
_NAMED_BY_TITLES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_HOLE = re.compile(r"%[a-z#]|\$\{[^}]*\}|\$[a-z][\w.]*")  # in a title that is a template


def files_that_may_link(git: Git, *where: str) -> list[str]:
    """`where` is a tree, or the flags with which git reads the checkout."""
    search = ("grep", "-l", "-z", "-I", "--no-color", "-E", "-e", _MAY_LINK, *where, "--", ":!*.md", ":!.charter")
    found = git.run(*search, ok=(0, 1)).stdout.decode(errors="surrogateescape")
    return [path.removeprefix(f"{where[0]}:") for path in found.split("\0") if path]


class ResultIndex:
    def __init__(self, runs: Iterable[Results]) -> None:
        """Where several runs have a test, the first counts."""
        by_id: dict[str, TestResult] = {}
        self._unloaded = []
        for results in runs:
            by_id = {test.id: test for test in results.tests} | by_id
            self._unloaded += [each.path for each in results.unloaded]
        self._by_file = defaultdict[str | None, list[TestResult]](list)
        self._by_function = defaultdict[tuple[str | None, str], list[TestResult]](list)
        for test in by_id.values():
            self._by_file[test.file].append(test)
            self._by_function[test.file, _words(test)[-1]].append(test)

    def of(self, path: str, scope: Sequence[str], name: str | None) -> list[TestResult]:
        """A test has a result for each of its cases. With no name, these are all the results of the file."""
        if name is None:
            return self._by_file.get(path, [])
        if path.endswith(_NAMED_BY_TITLES):
            return list(self._titled(path, (*scope, name)))
        found = self._by_function.get((path, name)) or self._by_function.get((None, name), [])
        return [test for test in found if _is_in(test, path, scope)]

    def did_not_load(self, path: str) -> bool:
        """Go and cargo name the folder of a package that does not build."""
        return any(each in (".", path, dirname(path)) or path.startswith(f"{each}/") for each in self._unloaded)

    def _titled(self, path: str, titles: Sequence[str]) -> Iterator[TestResult]:
        """JUnit reports join the titles with a space, and name no file."""
        fixed = (map(re.escape, _HOLE.split(re.sub(r"\\(.)", r"\1", title))) for title in titles)
        pattern = re.compile("(?: > | )".join(map(".*".join, fixed)) + "( > .*)?", re.DOTALL)
        return (test for test in self._by_file.get(path) or self._by_file.get(None, []) if pattern.fullmatch(test.name))


def _words(test: TestResult) -> list[str]:
    """Its classes or modules, and then its function."""
    return (test.bare_name or test.name).replace("::", ".").split(".")


def _is_in(test: TestResult, path: str, scope: Sequence[str]) -> bool:
    if test.framework == "junit":  # its name has no classes, but its id has, or at least its module
        module = [] if test.file or path.endswith(".go") else [path.rpartition("/")[2].partition(".")[0]]
        return {*module, *scope} <= set(re.findall(r"\w+", test.id))
    return _words(test)[:-1] == [each for each in scope if each not in ("test", "tests")]
