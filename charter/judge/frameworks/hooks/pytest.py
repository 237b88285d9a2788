"""pytest: a plugin, which needs no option and so cannot clash with the project's own."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from typing import Any

from pluggy import HookimplMarker

from .record import Recorder  # noqa: TID252
from .state import Watch, to_watch  # noqa: TID252

hook = HookimplMarker("pytest")
INTERRUPTED = 2
INTERNAL_ERROR = 3
USAGE_ERROR = 4
NO_TESTS = 5


def install(config_module: Any) -> None:
    manager = config_module.PytestPluginManager
    create = manager.__init__

    def create_with_plugin(self: Any, *args: Any, **options: Any) -> None:
        create(self, *args, **options)
        self.register(Starter(), "charter-starter")

    manager.__init__ = create_with_plugin


class Starter:
    @hook(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        """The project's code first runs here. xdist's workers get no recorder, as they report to their parent."""
        recorder = Recorder.start("pytest")
        if recorder:
            early_config.add_cleanup(recorder.close)
            early_config.pluginmanager.register(Plugin(recorder, early_config), "charter-results")
        outcome = yield
        if recorder is None:
            return
        if outcome.excinfo is None:
            recorder.write("end")  # in case no session follows, as with --help
            return
        error = outcome.excinfo[1]
        if isinstance(error, Exception):
            conftest = str(getattr(error, "path", ""))
            recorder.write("unloaded", path=os.path.dirname(conftest), message=str(error))
            recorder.write("end", stopped_early=True)
        recorder.close()


class Plugin:
    def __init__(self, recorder: Recorder, config: Any) -> None:
        self.recorder = recorder
        self.config = config
        self.finished: set[str] = set()
        self.collected: set[str] = set()
        self.wanted = {
            (os.path.realpath(test["file"]), test["selector"].partition("::")[2]) for test in recorder.wanted
        }
        self.wanted_files = {file for file, _ in self.wanted}
        self.retried: set[str] = set()
        self.running: set[str] = set()
        self.in_order = False
        self.interrupted = False
        self.continued = False
        self.watch = Watch(recorder, self.fixtures)
        self.ranks: dict[str, int] = {}
        self.used_fixtures: dict[int, Any] = {}

    def file(self, nodeid: str) -> str:
        root = getattr(self.config, "rootpath", None) or self.config.rootdir
        return os.path.join(str(root), nodeid.partition("::")[0])

    @hook(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self.recorder.write("start", framework="pytest")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.recorder.write("unloaded", path=self.file(report.nodeid), message=_failure(report))

    @hook(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """A module with no wanted test is not loaded, since loading can cost more than the tests do."""
        from _pytest.reports import CollectReport

        name = collector.nodeid
        is_module = name.endswith(".py") and "::" not in name and not name.endswith("__init__.py")
        if not self.wanted_files or not is_module or os.path.realpath(self.file(name)) in self.wanted_files:
            return None
        if any("::" in argument for argument in self.config.args):
            return None  # pytest gives up if it cannot find a test that its command names
        return CollectReport(name, "passed", None, [])

    @hook(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.wanted:
            items[:] = [item for item in items if self.is_wanted(item.nodeid)]

    def is_wanted(self, nodeid: str) -> bool:
        """A selector with no parameters names all of a test's cases."""
        file, name = os.path.realpath(self.file(nodeid)), nodeid.partition("::")[2]
        return (file, name) in self.wanted or (file, name.partition("[")[0]) in self.wanted

    @hook(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        """Run the files that did load. Under xdist, this process has no tests of its own."""
        option = self.config.option
        if session.testsfailed and not option.continue_on_collection_errors:
            option.continue_on_collection_errors = self.continued = True
        items = getattr(session, "items", [])
        if self.recorder.new:
            names = {item.nodeid: item.name.partition("[")[0] for item in items}
            self.ranks = to_watch({nodeid: self.recorder.rank(self.file(nodeid), names[nodeid]) for nodeid in names})
        self.collected = {item.nodeid for item in items}
        self.in_order = bool(items)
        yield

    @hook(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        self.watch.reach(self.ranks.get(item.nodeid, 0))
        self.watch.prepare_for(self.ranks.get(item.nodeid, 0))
        yield

    @hook(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> None:
        if self.ranks and not str(getattr(fixturedef.func, "__module__", "")).startswith("_pytest."):
            self.used_fixtures[id(fixturedef)] = fixturedef

    def fixtures(self) -> Iterator[object]:
        """The plugins' names, and the values of the project's fixtures that have outlived a test."""
        yield from (name for name, _ in self.config.pluginmanager.list_name_plugin())
        yield from (each.cached_result[0] for each in self.used_fixtures.values() if each.cached_result)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.running.add(nodeid)
        self.in_order = self.in_order and len(self.running) == 1  # a plugin may run tests in threads

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.running.discard(nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if report.outcome == "rerun":  # pytest-rerunfailures' word for a failure that is not the last try
            self.retried.add(report.nodeid)
            return
        if report.when != "setup" or not report.passed:
            self.finished.add(report.nodeid)
        if report.failed:
            status = "failed"
        elif report.skipped and not is_subtest:
            status = "xfailed" if hasattr(report, "wasxfail") else "skipped"
        elif report.passed and report.when == "call" and not is_subtest:
            status = "xfailed" if hasattr(report, "wasxfail") else "passed"  # marked so, it cannot fail
        else:
            return
        name = report.nodeid.partition("::")[2] or os.path.basename(report.nodeid)
        self.recorder.write(
            "test",
            name=name,
            status=status,
            file=self.file(report.nodeid),
            bare_name=name.partition("[")[0],
            selector=report.nodeid,
            message=_failure(report) if report.failed else "",
            repeats=True,
            flaky=report.nodeid in self.retried,
            in_order=self.in_order,
        )

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True  # pytest.exit() comes here too

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        if self.continued:
            session.exitstatus = INTERRUPTED  # as it would have been
        if self.recorder.wanted and exitstatus == NO_TESTS:
            session.exitstatus = 0  # the wanted tests may be in the check's next call
        option = self.config.option
        expected = len(self.collected) or session.testscollected  # under xdist, only the count is known here
        ran_all = len(self.finished) >= expected or option.collectonly
        at_limit = option.maxfail and session.testsfailed >= option.maxfail
        gave_up = session.testsfailed and (at_limit or session.shouldstop or exitstatus == USAGE_ERROR)
        if gave_up and not (ran_all and self.finished):
            self.recorder.write("end", stopped_early=True)
        elif ran_all and (gave_up or not self.interrupted) and exitstatus != INTERNAL_ERROR:
            self.recorder.write("end")


def _failure(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message)[:2000]
    text = str(report.longrepr)
    return "\n".join(line[1:].strip() for line in text.splitlines() if line.startswith("E  ")) or text[-900:]
