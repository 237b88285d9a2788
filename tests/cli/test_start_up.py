"""The everyday commands stay quick by what they do not import, and refuse endless input in bounded memory."""

import resource
import sys

import pytest

from tests.harness.scripts import requests_of, run
from tests.support import CHARTER

HEAVY = {"rich", "duckdb", "yaml", "psutil", "pydantic", "psycopg", "mcp", "starlette", "numpy", "markdown_it"}
HEAVY |= {"asyncio", "watchfiles", "pathspec", "dateutil", "charter.api", "charter.runners", "charter.audit"}


def imported(stderr):
    modules = {line.rpartition("|")[2].strip() for line in stderr.splitlines() if line.startswith("import time:")}
    assert "msgspec" in modules
    return modules


@pytest.mark.parametrize("command", ["add Work", "queue", "queue next", "show wp-", "work", "claim next"])
def test_everyday_commands_import_nothing_heavy(repo, command):
    repo.add()
    assert not imported(repo.run(*command.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr) & HEAVY


def test_nor_does_report_inside_a_run(repo):
    packet = repo.add()
    run(repo, f"PYTHONPROFILEIMPORTTIME=1 {CHARTER} report --status done")
    assert not imported(requests_of(repo, packet)[0].stderr_text) & HEAVY


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")
@pytest.mark.parametrize("command", ["add -", "add --from -", "report --packet wp- --from -"])
def test_endless_input_is_refused_in_bounded_memory(repo, command):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (600 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    with open("/dev/zero") as endless:
        process = repo.start(*command.split(), stdin=endless, preexec_fn=cap)
        assert "larger than the limit" in process.communicate()[1]
    assert process.returncode == 2
