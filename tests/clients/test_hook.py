"""The real clients are sent back by the stop hook."""

import json
import sys

import pytest

import charter
from tests.checking.projects import GREEN
from tests.clients.offline import HERE

COMMANDS = {
    "claude": "claude -p --allowedTools Bash",
    "codex": f"{sys.executable} {HERE}/trust_codex_hooks.py </dev/null && codex exec -s workspace-write -",
    "gemini": "GEMINI_CLI_TRUST_WORKSPACE=true gemini -m gemini-2.5-pro --approval-mode yolo",
}

# The model mends its work only once it is told which test it broke. Its next step is the number of tool results.
BREAKS = {"shell": "sed -i 's/a + b/a - b/' calc.py"}
MENDS = {"shell": "sed -i 's/a - b/b + a/' calc.py"}
SCENARIO = {"steps": [BREAKS], "when": {"You broke these tests": {"steps": [BREAKS, MENDS]}}}


@pytest.mark.parametrize("client", COMMANDS)
def test_an_agent_that_breaks_a_test_is_sent_back_and_mends_it(project):
    project.commit(GREEN)
    charter.install_hook(project.client, project.repo)
    done = project.run("sh", "-c", COMMANDS[project.client], scenario=SCENARIO, stdin="Tidy add.")
    assert done.returncode == 0, done.stdout + done.stderr

    assert "b + a" in (project.repo / "calc.py").read_text(), done.stdout + done.stderr
    verdicts = project.events("change.checked")
    assert [(each["outcome"], each["client"]) for each in verdicts] == [
        ("fix", project.client),
        ("pass", project.client),
    ]
    [state] = (project.home / ".local/state/charter/checks").glob("*/session-*.json")
    assert json.loads(state.read_text())["started_with"], "the hook at the session's start did not run"
