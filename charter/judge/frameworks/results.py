"""What a check says of its tests, in the same terms for every framework, and how that is stored."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

Status = Literal["passed", "skipped", "xfailed", "failed"]  # from best to worst
RAN = ("passed", "failed")


class TestResult(Struct, frozen=True, omit_defaults=True):
    __test__ = False  # pytest would take this class for a test

    id: str  # the same in any folder, and on any line
    status: Status
    file: str | None  # from the top of the tree
    name: str  # without the file or module, so a moved test keeps it
    bare_name: str = ""  # without parameters too
    message: str = ""
    framework: str = ""
    selector: str = ""  # what the framework's own command line calls this test, if it can name it
    flaky: bool = False  # it failed, and passed when its framework tried it again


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
    new_tests_apart: bool = False  # it is sure that none of the collector's `new` tests changed what an older one saw


class NewTest(NamedTuple):
    file: str  # from the top of the tree
    name: str | None = None  # without its class, module or suite. None if the whole file is new.
    rank: int = 1  # where several changes share a run, a later one's tests have a higher rank. Old tests have 0.


def by_id(results: Results | None) -> dict[str, TestResult]:
    return {test.id: test for test in results.tests} if results else {}


def flaky(one: Results | None, other: Results | None) -> list[str]:
    """The tests that passed in one run and failed in the other."""
    before = by_id(one)
    tests = other.tests if other else ()
    return [test.id for test in tests if test.id in before and {test.status, before[test.id].status} == set(RAN)]


# A suite's runs differ in a few tests, so a blob may hold only its differences from an earlier, whole one.
# projections/sql/tests.sql reads these blobs too.

ReadBlob = Callable[[str], bytes | None]
MIN_TESTS_TO_SHARE = 200
MAX_DIFFERENT = 0.03  # of the tests. Beyond that, a new whole blob soon costs less than the growing differences.


class _Blob(Results, frozen=True, omit_defaults=True):
    base: str = ""  # the blob that has the other tests
    gone: tuple[str, ...] = ()  # the ids of those in `base` that this run lacks
    short: bool = False  # its tests are as `_shortened` leaves them


def encode_results(results: Results, earlier: str | None = None, read_blob: ReadBlob | None = None) -> bytes:
    """`earlier` names a blob of the same check's results, which an event of the ledger names too."""
    tests = tuple(map(_shortened, results.tests))
    whole = replace(_Blob(**msgspec.structs.asdict(results)), tests=tests, short=True)
    if earlier and read_blob and len(tests) >= MIN_TESTS_TO_SHARE:
        base = _read(earlier, read_blob)
        if base and base.base:
            earlier, base = base.base, _read(base.base, read_blob)
        if base and base.short:
            known = set(base.tests)
            different = tuple(test for test in tests if test not in known)
            gone = tuple(sorted({test.id for test in known} - {test.id for test in tests}))
            has_twins = len({test.id for test in tests}) < len(tests)  # masking can make two ids the same
            if len(different) + len(gone) <= MAX_DIFFERENT * len(tests) and not has_twins:
                return msgspec.json.encode(replace(whole, tests=different, base=earlier, gone=gone))
    return msgspec.json.encode(whole)


def decode_results(name: str, read_blob: ReadBlob) -> Results | None:
    """None if the blob, or the one that it rests on, is gone."""
    if (blob := _read(name, read_blob)) is None:
        return None
    tests = blob.tests
    if blob.base:
        if (base := _read(blob.base, read_blob)) is None:
            return None
        by_id = {test.id: test for test in (*base.tests, *tests)}
        tests = tuple(by_id[each] for each in sorted(by_id.keys() - blob.gone))
    results = Results(**{field: getattr(blob, field) for field in Results.__struct_fields__})
    return replace(results, tests=tuple(map(_restored, tests)) if blob.short else tests)


def _read(name: str, read_blob: ReadBlob) -> _Blob | None:
    data = read_blob(name)
    return None if data is None else msgspec.json.decode(data, type=_Blob)


def _shortened(test: TestResult) -> TestResult:
    """An empty field stands for its usual value, and a NUL for one that is truly empty."""
    bare_name, selector = _usual(test)
    return replace(
        test,
        bare_name="" if test.bare_name == bare_name else test.bare_name or "\0",
        selector="" if test.selector == selector else test.selector or "\0",
    )


def _restored(test: TestResult) -> TestResult:
    bare_name, selector = _usual(test)
    return replace(
        test,
        bare_name="" if test.bare_name == "\0" else test.bare_name or bare_name,
        selector="" if test.selector == "\0" else test.selector or selector,
    )


def _usual(test: TestResult) -> tuple[str, str]:
    """Its bare name and selector, as most tests of its framework have them. Stored blobs depend on this."""
    bare_name = test.name.partition("/" if test.framework == "go" else "[")[0]
    selectors = {"pytest": test.id, "cargo": test.id.partition("::")[2], "go": bare_name, "junit": ""}
    return bare_name, selectors.get(test.framework, test.name)
