"""The real clients take packets to DONE through the installed `charter`."""

import json

import pytest

from tests.clients.offline import CHARTER, OTHER_CLIENTS, reports, writes

CHECK = 'grep -qx hello greeting.txt || { echo "found only $(ls *.txt)"; exit 1; }\n'

# The model writes the right file only once a prompt shows it what the check printed.
MENDS_ITS_MISTAKE = {
    "steps": [writes("draft.txt", "hello\n"), reports("first try")],
    "when": {"found only draft.txt": {"steps": [writes("greeting.txt", "hello\n"), reports("mended")]}},
}


def test_a_failed_check_comes_back_and_the_packet_ends_done(project):
    project.commit({"check.sh": CHECK})
    packet = project.add("Write greeting.txt", "--test", "sh check.sh")
    project.work(MENDS_ITS_MISTAKE, "--worktree")

    packet = project.charter("show", packet)
    phases = " ".join(change["phase"] for change in packet["phase_history"])
    assert phases == "PENDING ACCEPTED EXECUTING VERIFYING FIXING EXECUTING VERIFYING DONE"
    assert packet["verified"]
    claims = [event["claim"] for event in project.events("request.reported")]
    assert [(claim["via"], claim["summary"]) for claim in claims] == [("report", "first try"), ("report", "mended")]
    verdicts = [event["check"] for event in project.events("check.ran") if event["purpose"] == "verdict"]
    assert [check["passed"] for check in verdicts] == [False, True]

    assert project.git("diff", "--name-only", "main", "charter/landed") == "draft.txt\ngreeting.txt\n"
    assert project.git("show", "charter/landed:greeting.txt") == "hello\n"
    assert project.git("status", "--porcelain") == ""

    for exited in project.events("request.exited"):
        usage = exited["usage"]
        assert (usage["input_tokens"], usage["cache_read_tokens"], usage["output_tokens"]) == (3000, 600, 150)
        assert exited["session"]


def test_a_354_kb_spec_reaches_the_model_whole(project):
    rules = [f"Rule {number:05}: the greeting is friendly, short and spelt well.\n" for number in range(6000)]
    assert len("".join(rules)) >= 354_000
    project.commit({"spec/greeting.md": "# Greeting\n\n" + "".join(rules)})
    project.add("Follow the spec", "--spec", "greeting")
    project.work({"steps": [reports("read it")]}, "--in-place")

    # Letta Code first has the model summarise it, since it takes this model's window to be 128,000 tokens.
    requests = [request for request in project.model_requests() if request["tools"] or project.client == "letta"]
    sent = json.dumps(requests[0]["body"])
    assert json.dumps("".join(rules).strip())[1:-1] in sent


@pytest.mark.parametrize("client", ["codex"])
def test_a_price_table_gives_the_cost_that_the_client_does_not(project):
    project.configure("[prices.small]\ninput = 2\ncache_read = 0.5\noutput = 10\n", model="small")
    packet = project.add("Say that you are done")
    project.work({}, "--in-place")

    (request,) = project.charter("requests", "--packet", packet)
    assert (request["runner"], request["model"]) == ("codex", "small")
    assert (request["usage"]["cost_usd"], request["usage"]["cost_basis"]) == (0.0026, "price_table")


@pytest.mark.parametrize("client", ["codex"])
def test_codex_as_a_plain_command_reports_from_its_sandbox(project):
    packet = project.add("Write greeting.txt", "--test", "test -f greeting.txt")
    outside = project.repo / ".git" / "charter" / "outside"
    steps = [writes("greeting.txt", "hello\n"), {"shell": f"touch {outside}"}, reports("from the sandbox")]
    project.work({"steps": steps}, packet, "--worktree", "--agent-command", "codex exec -s workspace-write -")

    assert not outside.exists()
    (reported,) = project.events("request.reported")
    assert (reported["claim"]["via"], reported["claim"]["summary"]) == ("report", "from the sandbox")
    assert project.charter("show", packet)["verified"]


@pytest.mark.parametrize("client", ["codex"])
def test_an_agent_hands_work_on_from_its_sandbox(project):
    packet = project.add("Hand the work on")
    project.work(
        {"steps": [{"shell": f"{CHARTER} add 'Test it' --agent qa"}, reports("handed on")]}, packet, "--worktree"
    )

    (child,) = project.charter("queue")
    assert (child["agent"], child["parent"], child["invoked_by"]) == ("qa", packet, "dev")
    assert child["id"] in json.dumps(project.model_requests()[-1]["results"])


if "letta" in OTHER_CLIENTS:

    @pytest.mark.parametrize("client", ["letta"])
    def test_letta_agent_names_the_agent_that_works(project):
        created = [project.letta("agents", "create", "--model", "openai-compatible/mock-model") for _ in range(2)]
        agent = json.loads(created[0])["id"]
        project.configure(access="shell")
        packet = project.add("Say who you are", "--test", "test -s name.txt")
        steps = [{"shell": "printenv LETTA_AGENT_ID > name.txt"}, reports("said")]
        project.work({"steps": steps}, "--in-place", "--letta-agent", agent)

        assert (project.repo / "name.txt").read_text() == f"{agent}\n"
        assert project.charter("show", packet)["verified"]


@pytest.mark.parametrize("client", ["gemini"])
def test_gemini_is_known_as_an_agent_when_it_strips_its_variables(project):
    project.configure(access="shell")
    packet = project.add("Hand the work on")
    steps = [
        {"shell": "env > seen"},
        {"shell": f"{CHARTER} add 'Test it' --test 'touch ran'"},
        reports("handed on"),
    ]
    project.work({"steps": steps}, packet, "--in-place", env={"GITHUB_SHA": "0" * 40})

    assert "CHARTER_" not in (project.repo / "seen").read_text()
    assert project.events("request.reported")[0]["claim"]["via"] == "report"
    (child,) = (each for each in project.charter("work", "--all") if each["id"] != packet)
    assert child["invoked_by"] == "dev"
    assert child["phase"] == "BLOCKED"
