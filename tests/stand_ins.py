"""What `make test` puts in place of two starts of Python that most tests pay for, and few are about.

They act only on runs in the tests' own process. A test that uses the fixture `real_processes` gets neither, and nor
does any test in CI's runs of the wheel, so each test passes with the real thing too.
"""

from contextlib import suppress

from charter.judge.checks import Checks
from charter.process import supervised
from charter.process.launcher import Ended
from tests.judge.fakes import NeedsProcess, all_passed, results_of
from tests.support import PYTEST, UNITTEST

# It has the supervisor's words in the same places, and reports the exit code. It adopts no orphan.
SHELL_SUPERVISOR = ("/bin/sh", "-c", 'status=$5; shift 5; "$@"; printf $? > /dev/fd/$status', "supervisor")

# With one of these in a project, the real framework would do what the fake does not.
NOT_PLAIN = ("*/*.py", "conftest.py", "*_test.py", "*.ini", "*.cfg", "pyproject.toml")

_run_in_a_process = Checks._run_once


def run_here(checks, check, variant, new=()):
    """The fake takes a plain PYTEST or UNITTEST on a few plain files, if it can run those to their end."""
    folder = checks._tree.folder
    is_plain = not (check.cwd or check.timeout_minutes or any(any(folder.glob(each)) for each in NOT_PLAIN))
    if check.command in (UNITTEST, PYTEST) and is_plain:
        with suppress(NeedsProcess):
            files = {path.name: path.read_bytes() for path in folder.glob("*.py")}
            results = results_of(files, {test.id for test in variant.only})
            would_run = check.command == PYTEST or all("." in test.name for test in results.tests)
            if would_run and results.complete and (reported := results.tests + results.unloaded):
                output = "" if variant.hidden else "\n".join(each.message for each in reported)
                blob = checks._machine.launcher.blobs.put(output.encode())
                return check.command, Ended(0 if all_passed(results) else 1, 0, blob, output), results
    return _run_in_a_process(checks, check, variant, new)


def install(monkeypatch):
    monkeypatch.setattr(supervised, "SUPERVISOR", SHELL_SUPERVISOR)
    monkeypatch.setattr(Checks, "_run_once", run_here)
