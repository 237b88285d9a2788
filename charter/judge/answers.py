"""What a run of a check said, and the memory of that for one run of Charter."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct

from charter.events.requests import CheckRun
from charter.events.work import Check
from charter.judge.frameworks.results import Results, Status, TestResult

MAX_REMEMBERED = 64  # each may have the results of thousands of tests

Key = tuple[str, str, str | None, str | None, bool]  # the tree, the command, its folder and report, and if any was lent


class Ran(Struct, frozen=True):
    """The last try of one check. `results` is None if it reported no tests."""

    check: Check
    run: CheckRun
    results: Results | None = None
    output: str = ""  # its start and its end
    left_tree: str | None = None  # if it changed recorded files, as a formatter does
    earlier_tries: tuple["Ran", ...] = ()

    @property
    def passed(self) -> bool:
        return self.run.passed

    @property
    def failed(self) -> bool:
        """Running out of time says more of the machine than of the code."""
        return not self.run.passed and self.run.exit_code is not None

    @property
    def tests(self) -> Sequence[TestResult]:
        return self.results.tests if self.results else ()

    @property
    def folder(self) -> str:
        """What a path from the check's folder lacks to be one from the top of the tree."""
        return f"{self.check.cwd.strip('/')}/" if self.check.cwd else ""

    def tests_that(self, status: Status) -> list[TestResult]:
        return [test for test in self.tests if test.status == status]


class Answers:
    """The latest whole runs. They are gone with the run of Charter, since the environment may differ next time."""

    def __init__(self) -> None:
        self._known: OrderedDict[Key, Ran] = OrderedDict()
        self._under_way: set[Key] = set()
        self._changed = threading.Condition()

    def get(self, key: Key) -> Ran | None:
        return self._known.get(key)

    def put(self, key: Key, ran: Ran) -> None:
        with self._changed:
            self._known[key] = ran
            self._known.move_to_end(key)
            if len(self._known) > MAX_REMEMBERED:
                self._known.popitem(last=False)

    @contextmanager
    def one_at_a_time(self, key: Key, guard: Callable[[], None]) -> Iterator[None]:
        """While one job runs a check on a tree, another that needs the answer waits for it."""
        while not self._take(key):
            guard()
        try:
            yield
        finally:
            with self._changed:
                self._under_way.remove(key)
                self._changed.notify_all()

    def _take(self, key: Key) -> bool:
        with self._changed:
            if is_free := self._changed.wait_for(lambda: key not in self._under_way, timeout=0.1):
                self._under_way.add(key)
            return is_free
