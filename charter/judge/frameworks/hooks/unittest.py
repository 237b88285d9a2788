"""unittest: listens to the result object of its text runner, which Django's runner uses too."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from .record import Recorder  # noqa: TID252
from .state import Watch, to_watch  # noqa: TID252

STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "xfailed",
}


def install(unittest: Any) -> None:
    run_program = unittest.TestProgram.__init__
    run_suite = unittest.TextTestRunner.run
    loading: list[Recorder] = []  # holds the program's recorder until its runner takes it

    def program(self: Any, *args: Any, **options: Any) -> None:
        """The run starts before the tests are imported, since an import can end the process."""
        recorder = Recorder.start("unittest")
        if recorder is None:
            run_program(self, *args, **options)
            return
        loading.append(recorder)
        try:
            run_program(self, *args, **options)
        except Exception as error:
            if loading:
                recorder.write("unloaded", path=os.getcwd(), message=_failure(error))
                recorder.write("end", stopped_early=True)
            raise
        finally:
            if loading and hasattr(self, "result"):
                recorder.write("end")  # a runner of another kind, whose tests are not seen
            loading.clear()
            recorder.close()

    def run(self: Any, suite: Any) -> Any:
        recorder = loading.pop() if loading else Recorder.start("unittest")
        if recorder is None:
            return run_suite(self, suite)
        if recorder.wanted:
            _narrow(suite, {test["selector"] for test in recorder.wanted})
        is_plain = type(suite) is unittest.TestSuite  # a suite of another kind may run its tests side by side
        listener = ResultListener(recorder, suite, is_plain)
        make_result = self._makeResult
        self._makeResult = lambda: listener.listen_to(make_result())
        try:
            result = run_suite(self, suite)
            if not (result.shouldStop and listener.waiting):
                recorder.write("end")
            elif not result.wasSuccessful():
                recorder.write("end", stopped_early=True)
            return result
        finally:
            del self._makeResult
            recorder.close()

    unittest.TestProgram.__init__ = program
    unittest.TextTestRunner.run = run


def _cases(test: Any) -> Iterator[Any]:
    if hasattr(test, "_tests"):
        for each in test._tests:
            yield from _cases(each)
    elif hasattr(test, "id"):
        yield test


def _is_module(test: Any) -> bool:
    """The loader makes up a test for each module that failed or was skipped as it was imported."""
    return type(test).__module__ == "unittest.loader"


def _narrow(suite: Any, wanted: set[str]) -> None:
    """To the wanted tests and the modules that did not load, or else to any one test, as an empty suite fails."""
    cases = list(_cases(suite))
    kept = [case for case in cases if case.id() in wanted or _is_module(case)] or cases[:1]
    _keep_only(suite, set(map(id, kept)))


def _keep_only(suite: Any, kept: set[int]) -> None:
    if hasattr(suite, "_tests"):
        suite._tests = [test for test in suite._tests if any(id(case) in kept for case in _cases(test))]
        for test in suite._tests:
            _keep_only(test, kept)


def _file(case: Any) -> str | None:
    if hasattr(case, "_dt_test"):  # a doctest
        file = case._dt_test.filename
    else:
        file = getattr(sys.modules.get(type(case).__module__), "__file__", None)
    return os.path.abspath(file) if file else None


def _failure(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def _module_path(name: str) -> str:
    paths = [os.path.join(folder, *name.split(".")) + suffix for folder in sys.path for suffix in (".py", "")]
    return os.path.abspath(next(filter(os.path.exists, paths), "."))


class ResultListener:
    def __init__(self, recorder: Recorder, suite: Any, in_order: bool) -> None:
        self.recorder = recorder
        self.in_order = in_order
        self.waiting = {case.id(): case for case in _cases(suite)}
        self.watch = Watch(recorder)
        cases = self.waiting.items() if recorder.new and in_order else ()
        self.ranks = to_watch({name: recorder.rank(_file(case) or "", name.rpartition(".")[2]) for name, case in cases})

    def listen_to(self, result: Any) -> Any:
        for method, status in STATUSES.items():
            setattr(result, method, self._listening(getattr(result, method), status))
        if self.ranks:
            self._watch_through(result)
        return result

    def _watch_through(self, result: Any) -> None:
        """The fixtures of classes and modules run between one test's stop and the next one's start."""
        start_test = result.startTest

        def start(test: Any) -> None:
            self.watch.reach(self.ranks.get(test.id(), 0))
            start_test(test)

        def then_prepare(method: Any, *test: Any) -> None:
            method(*test)
            self.watch.prepare_for(self.ranks.get(next(iter(self.waiting), ""), 0))

        result.startTest = start
        result.startTestRun = partial(then_prepare, result.startTestRun)
        result.stopTest = partial(then_prepare, result.stopTest)

    def _listening(self, method: Any, status: str) -> Any:
        def add(test: Any, *details: Any, **options: Any) -> Any:
            raised = details[-1] if details else None
            is_passing_subtest = len(details) == 2 and raised is None
            if not is_passing_subtest:
                self.record(test, status, _failure(raised[1]) if status == "failed" and raised else "")
            return method(test, *details, **options)

        return add

    def record(self, test: Any, status: str, message: str) -> None:
        if _is_module(test):
            self.waiting.pop(test.id(), None)
            if status == "failed":
                self.recorder.write("unloaded", path=_module_path(test._testMethodName), message=message[-900:])
        elif type(test).__name__ == "_ErrorHolder":  # such as "setUpClass (tests.test_calc.Add)"
            scope = test.id().partition("(")[2].rstrip(")")
            affected = [case for name, case in self.waiting.items() if name.startswith(scope + ".")]
            for case in affected:
                self.record(case, status, message)
            if not affected:
                self.recorder.write("test", name=test.id(), status=status, message=message, repeats=True)
        else:
            self._record_case(test.test_case if type(test).__name__ == "_SubTest" else test, status, message)

    def _record_case(self, case: Any, status: str, message: str) -> None:
        self.waiting.pop(case.id(), None)
        module = type(case).__module__
        name = case.id()[len(module) + 1 :] if case.id().startswith(module + ".") else case.id()
        self.recorder.write(
            "test",
            name=name,
            status=status,
            file=_file(case),
            bare_name=name.partition("(")[0].partition("[")[0].strip(),
            selector=case.id(),
            message=message[:2000],
            repeats=True,
            in_order=self.in_order,
        )
