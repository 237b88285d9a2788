"""What a check says of its tests, in the same terms for every framework."""

from typing import Literal

from msgspec import Struct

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
