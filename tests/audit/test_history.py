"""`events`, `replay` and `--at`."""

import json
import random
import shutil
import signal
import time
from datetime import UTC, datetime, timedelta
from typing import get_args

import pytest

import charter
from benchmarks.history import RUN, History
from charter.audit.sentences import describe
from charter.events import log
from charter.events import packets as p
from charter.events.ledger import ChangeChecked
from charter.events.requests import CheckPurpose, CheckRan, CheckRun, SecondAttempted, Usage
from charter.events.specs import SpecEvent
from tests.audit.scenes import append, approval, finished, first_segment, rewrite


def seqs(cli, *args):
    return [event["seq"] for event in json.loads(cli("events", *args, "--json"))]


def test_events_prints_the_stored_lines_and_filters_them(repo, cli):
    packet = finished(repo.ledger)
    repo.add()
    assert json.loads(cli("events", "--json")) == repo.events()
    assert seqs(cli, "--packet", packet[:6]) == list(range(2, 13))
    assert seqs(cli, "--packet", "rq-00000001") == [5, 7, 9, 10, 11]
    assert seqs(cli, "--type", "Check.Ran,ledger", "--type", "tree.*") == [1, 9, 10]
    assert seqs(cli, "--actor", "human") == seqs(cli, "--actor", "test@example.com") == [1, 2, 13]
    assert (
        seqs(cli, "--since", 6, "--at", 10) == seqs(cli, "--since", 6, "--at", 10, "--packet", packet) == [7, 8, 9, 10]
    )
    assert seqs(cli, "--since", 8) == list(range(9, 14))
    assert seqs(cli, "--tail", 4) == [10, 11, 12, 13]
    assert seqs(cli, "--tail", 1, "--type", "packet.created") == [13]
    assert seqs(cli, "--limit", 2, "--since", "1h") == [1, 2]
    assert seqs(cli, "--actor", "nobody") == []
    assert "and 10 more" in cli("events", "--limit", 3)
    assert len(cli("events", "--limit", 0).splitlines()) == 13
    assert "Did you mean 'check.ran'" in cli("events", "--type", "check.run", status=2)


def test_control_characters_never_reach_the_terminal(repo, cli):
    packet = finished(repo.ledger, "a\x1b[2Jb\x9bc\u202ed\x7f")
    for args in (
        ["events"],
        ["events", "--limit", 0],
        ["events", "--json"],
        ["replay", packet],
        ["replay", "--from", 1],
    ):
        assert not set(cli(*args)) & set("\x1b\x9b\u202e\x7f"), args
    assert json.loads(cli("events", "--json")) == repo.events()


def test_damage_half_way_gives_only_an_error_object(repo, cli):
    finished(repo.ledger)
    path = first_segment(repo.directory)
    path.write_bytes(path.read_bytes().replace(b'"reported"', b'"retorted"'))
    assert json.loads(cli("events", "--json", status=4))["error"]["code"] == "ledger_damaged"


def test_follow_prints_each_new_event_once(repo):
    repo.add("before")
    with repo.start("events", "--follow", "--json", "--type", "packet") as process:
        try:
            assert json.loads(process.stdout.readline())["seq"] == 2
            added = [repo.add("after"), repo.add("later")]
            assert [json.loads(process.stdout.readline())["packet"] for _ in added] == added
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def test_an_event_with_no_sentence_of_its_own_shows_its_fields():
    class SpecTouched(SpecEvent, tag="spec.touched", kw_only=True):
        by: str

    assert describe(SpecTouched(seq=3, spec="auth", by="ann")) == "spec auth, by ann"


@pytest.mark.parametrize("purpose", get_args(CheckPurpose))
def test_only_a_run_with_the_originals_is_told_as_one(purpose):
    facts = {"required": True, "passed": True, "exit_code": 0, "duration_ms": 1, "output_blob": ""}
    check = CheckRun(type="test", command="true", origin="test_command", **facts)
    ran = CheckRan(packet="wp-1", request="rq-1", tree="", purpose=purpose, check=check)
    assert ("with the original tests" in describe(ran)) == (purpose == "originals")


IDS = {"packet": "wp-1", "request": "rq-1"}
SECOND = {"agent": "second", "runner": "codex", "base_tree": "a", "prompt_blob": "", "output_blob": ""}


def result(proof, **fields):
    return p.ResultRecorded(**IDS, verdict=p.RecordedVerdict(status="done", verified=True, proof=proof, **fields))


@pytest.mark.parametrize(
    ("event", "sentence"),
    [
        (result("independent_test"), "done, verified, proven"),
        (result("own_test", proof_reason="test_a notices it"), "done, verified, tested: test_a notices it"),
        (result("none", exit_code_only=("make test",)), "done, verified, untested; only an exit code from make test"),
        (
            result("own_test", second_opinion=p.SecondOpinion(outcome="none", reason="it wrote no test")),
            "done, verified, tested; there was no second opinion: it wrote no test",
        ),
        (p.SetupRan(packet="wp-1", duration_ms=1500, passed=False), "setup FAILED after 1.5s"),
        (p.PhaseChanged(packet="wp-1", phase="BLOCKED", cause="secret", reason="a key"), "BLOCKED (secret): a key"),
        (
            p.PacketApproved(packet="wp-1", subject="tree", tree="b", second=True),
            "approved the second agent's work, tree b",
        ),
        (
            SecondAttempted(**IDS, **SECOND, tree="b", model="gpt", duration_ms=2000, usage=Usage(cost_usd=0.5)),
            "second (codex, gpt) worked alone for 2.0s and left tree b, $0.5000",
        ),
        (
            ChangeChecked(base_tree="a", tree="b", outcome="pass", verified=True, proof="none", client="codex"),
            "checked tree b for codex (pass, verified, untested)",
        ),
    ],
)
def test_a_sentence_says_no_more_than_its_event(event, sentence):
    assert describe(event) == sentence


def test_replay_rebuilds_from_the_log_alone(repo, cli):
    finished(repo.ledger)
    repo.add()
    before, directory = cli("work", "--all", "--json"), repo.directory
    repo.close()
    shutil.rmtree(directory / "cache")
    replayed = json.loads(cli("replay", "--json"))
    assert (replayed["seq"], replayed["phases"], replayed["requests"]) == (13, {"DONE": 1, "PENDING": 1}, 1)
    assert cli("work", "--all", "--json") == before
    assert "1: 1 EXECUTING" in cli("replay", "--at", 6)
    assert "Replayed 0 events" in cli("replay", "--at", 0)


def test_a_story_has_who_asked_each_step_and_the_cost(repo, cli):
    packet = finished(repo.ledger)
    append(repo.ledger, approval(repo.ledger, packet))
    text = cli("replay", "rq-00000001")
    prompt = repo.events("request.planned")[0]["prompt_blob"]
    for part in ("human (test@example.com)", prompt[:12], "test check passed: true", "1 file changed", "$0.2500"):
        assert part in text
    assert "approved the work at tree aaaaaaaaaaaa: looks right" in text
    earlier = charter.story(repo.ledger, packet, since=2, at=6)
    assert (earlier.packet.phase, [step.seq for step in earlier.steps]) == ("EXECUTING", [3, 4, 5, 6])
    assert earlier.spending.runs == 0


def test_a_span_shows_what_changed_in_it(repo, cli):
    repo.add("Untouched")
    packet = finished(repo.ledger)
    new = repo.add("New")
    found = json.loads(cli("replay", "--from", 7, "--to", 14, "--json"))
    moves = [(each["id"], each["before"], each["after"]) for each in found["packets"]]
    assert moves == [(packet, "EXECUTING", "DONE"), (new, None, "PENDING")]
    assert (found["spending"]["cost_usd"], sum(found["types"].values())) == (0.25, 7)
    assert "Nothing happened" in cli("replay", "--from", 14)
    assert "Swap" in cli("replay", "--from", 14, "--to", 2, status=2)


def views(ledger, at=None):
    everything = charter.work(ledger, all=True, at=at)
    requests = charter.requests(ledger, at=at)
    shown = [charter.show(ledger, each.id, at=at) for each in [*everything.items[-2:], *requests.items[-2:]]]
    return charter.queue(ledger, at=at), charter.work(ledger, at=at), everything, requests, shown


@pytest.fixture
def living_run(repo):
    """The present also shows that a claim's run has died, which the log cannot know."""
    with repo.ledger.log.alive(RUN):
        yield


@pytest.mark.usefixtures("living_run")
@pytest.mark.parametrize("seed", range(2))
def test_at_every_command_of_a_random_history_at_equals_what_was_seen_then(repo, monkeypatch, seed):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 8000)
    ledger, rng = repo.ledger, random.Random(seed)
    blob = ledger.put("text")
    monkeypatch.setattr(ledger, "put", lambda text: blob)
    history, lives, ids, seen = History(ledger, rng), [], [], {}
    for number in range(70):
        queued = [packet.id for packet in charter.queue(ledger)]
        if lives and rng.random() < 0.7:
            append(ledger, *next(rng.choice(lives), []))
        elif not queued or rng.random() < 0.5:
            ids.append(repo.add(f"Work {number}", after=rng.sample(ids, min(len(ids), rng.randrange(3)))))
        elif rng.random() < 0.3:
            charter.edit(ledger, rng.choice(queued), priority=rng.choice(["P0", "P2"]), after=[])
        else:
            lives.append(history.life(rng.choice(queued)))
            append(ledger, *next(lives[-1]))
        seen[ledger.position()] = views(ledger)
    for position, then in seen.items():
        assert views(ledger, position.seq) == then, position.seq
        assert ledger.position(position.ts).seq == position.seq


def test_at_takes_dates_zones_and_ages_and_says_which_zone_it_assumed(repo, cli, monkeypatch):
    for name in "abc":
        repo.add(name)
    recent = (datetime.now(UTC) - timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%S")
    times = ["2020-01-01T00:00:00", "2020-03-01T12:00:00", "2020-03-01T18:00:00", recent]
    rewrite(repo.directory, lambda events: [e.update(ts=f"{t}.000000Z") for e, t in zip(events, times, strict=True)])
    expected = {"2020-03-01": 0, "2020-03-01T12:00Z": 1, "2020-03-01 12:00": 1, "2020-03-01T13:00": 2, "2h": 2}
    expected |= {"2020-03-01T18:59+01:00": 1, "2020-03-01t18:00z": 2, "30m": 3, "3": 2}
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        found = {moment: len(json.loads(cli("queue", "--at", moment, "--json"))) for moment in expected}
        said = [cli(command, "--at", "2020-03-02") for command in ("queue", "work", "requests", "events", "replay")]
    time.tzset()
    assert found == expected
    assert all("local time, EST (UTC-0500)" in text for text in said)
    assert "not a moment" in cli("queue", "--at", "teatime", status=2)
    assert "ends at seq 4" in cli("work", "--at", 5, status=2)


def test_a_story_says_plainly_that_work_was_closed_by_hand(repo, cli):
    packet = repo.add("Tidy up")
    cli("report", "--packet", packet, "--status", "done", "--no-verify")
    told = cli("replay", packet)
    assert all(words in told for words in ("created for dev: Tidy up", "no runner", "reports done (by hand)"))


def test_a_story_does_not_give_the_agents_summary_as_the_cause_of_a_stop(repo):
    packet = repo.add()
    charter.run(repo.ledger, agent_command="echo '# more' >> charter.toml")
    assert [step.text for step in charter.story(repo.ledger, packet).steps if "result" in step.type] == ["blocked"]
