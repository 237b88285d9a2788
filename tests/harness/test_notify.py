"""`[notify] command`."""

import json
import re
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import charter
from tests.harness.scripts import block, finish, launch, run
from tests.support import need, wait_until

ASK = block(status="blocked", summary="Which port?")


@pytest.fixture
def inbox(tmp_path):
    return tmp_path / "messages.jsonl"


def notify(repo, command, more=""):
    repo.commit({"charter.toml": f"[notify]\ncommand = {json.dumps(command)}\n{more}"})


def messages(inbox):
    return [json.loads(line) for line in inbox.read_text().splitlines()]


def test_a_burst_and_the_end_of_the_run_are_one_message(repo, inbox):
    notify(repo, f"cat >> {inbox}", "quiet_seconds = 3600")
    packets = [repo.add(), repo.add()]
    run(repo, ASK)
    run(repo, ASK)  # it finds nothing to do

    (message,) = messages(inbox)

    assert sorted(concern["packet"] for concern in message["concerns"]) == sorted(packets)
    assert "Which port?" in message["text"]
    assert message["ended"]["needs_person"] == 2


def test_a_question_is_sent_while_the_run_goes_on_and_only_once(repo, inbox):
    notify(repo, f"cat >> {inbox}", "quiet_seconds = 0.1")
    asking, _ = repo.add(priority="P0"), repo.add(timeout_minutes=1, test_command="true")
    wait = f"until test -s {inbox}; do sleep 0.05; done"
    run(repo, f"if test $CHARTER_PACKET_ID = {asking}; then {ASK}; else {wait}; touch made; fi")

    first, last = messages(inbox)

    assert [concern["packet"] for concern in first["concerns"]] == [asking]
    assert first["ended"] is None
    assert last["concerns"] == []
    assert last["ended"]["done"] == 1


def test_a_pause_is_sent_while_the_run_waits(repo, inbox):
    notify(repo, f"cat >> {inbox}", "quiet_seconds = 0.1")
    repo.add()
    runner = launch(repo, 'echo "You\'ve hit your limit · resets in 3h"; exit 1')
    try:
        wait_until(lambda: inbox.exists() and inbox.read_text())
    finally:
        runner.send_signal(signal.SIGINT)
        finish(runner)

    first = messages(inbox)[0]

    assert first["title"].endswith("a runner is paused")
    assert first["ended"] is None


def test_a_run_that_cannot_start_says_so(repo, inbox):
    notify(repo, f"cat >> {inbox}", '[[checks]]\ncommand = "false"\n')
    repo.add(), repo.add()
    with pytest.raises(charter.CharterError) as stopped:
        run(repo, "true")

    (message,) = messages(inbox)

    assert message["title"].endswith("the run stopped")
    assert message["ended"]["error"]["code"] == stopped.value.code


@pytest.mark.parametrize(("command", "warning"), [("echo no >&2; exit 3", "exited 3. no"), ("sleep 600", "was ended")])
def test_a_failing_command_only_warns(repo, command, warning):
    notify(repo, command, "timeout_seconds = 1" if "sleep" in command else "")
    repo.add()

    summary = run(repo, "true")

    assert summary.ok
    assert warning in summary.warnings[-1]


@pytest.mark.parametrize("address", ["SLACK_WEBHOOK_URL", "NTFY_TOPIC_URL"])
def test_the_manuals_recipes_send_the_text_as_it_is(address):
    manual = (Path(__file__).parents[2] / "docs/morning.md").read_text()
    (recipe,) = [each for each in re.findall("command = '''(.*?)'''", manual, re.DOTALL) if address in each]
    message, bodies = {"title": "Charter in app: 1 packet needs you", "text": '@/etc/x "$(id)" <!channel>\ntwo'}, []

    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        path = f"{Path(need('jq')).parent}:{Path(need('curl')).parent}"
        variables = {"PATH": path, address: f"http://127.0.0.1:{server.server_port}/"}
        subprocess.run(recipe, shell=True, input=json.dumps(message), text=True, env=variables, check=True)

    sent = json.loads(bodies[0])["blocks"][0]["text"]["text"] if "SLACK" in address else bodies[0].rstrip("\n")
    assert sent == f"{message['title']}\n{message['text']}"
