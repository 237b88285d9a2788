"""Two days of scripted work. The true figures of every report follow from this table, whose times are minutes.

| Packet  | Labels           | What happens                                                  | Cost        | Life |
| ------- | ---------------- | ------------------------------------------------------------- | ----------- | ---- |
| login   | backend          | sonnet fails its test, and then passes; setup takes 25        | 0.50 + 0.25 | 50   |
| export  | backend, billing | haiku passes, and a reviewer sends it back                    | 0.10        | 7    |
| repair  | backend, billing | opus revises export                                           | 3.00        | 12   |
| paging  | frontend         | opus passes after a flake, and is rejected after 30           | 2.00        | 43   |
| search  |                  | gpt fails; after 60 it is retried, and sonnet passes a review | ? + 1.25    | 83   |
| theme   | frontend         | gpt changes nothing                                           | ?           | 2    |
| upload  |                  | haiku fails                                                   | 0.10        | 6    |
| webhook | backend          | day 2: sonnet ends, the run is killed, and 120 later it lands | 0.75        | 135  |
| tax     |                  | sonnet passes the tests of a second agent, gpt                | 1.00 + 0.50 | 12   |
| refund  |                  | they disagree, and after 15 a person takes the second's work  | 1.00 + 0.50 | 28   |
| invoice | backend          | opus ends, and the run is killed for good                     | 4.00        | 10   |
"""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from charter.events import log
from charter.events import packets as p
from charter.events import requests as r
from charter.events.envelope import timestamp
from charter.events.work import PinnedSettings, Work

DAY_1, DAY_2 = datetime(2100, 3, 1, 9, tzinfo=UTC), datetime(2100, 3, 2, 9, tzinfo=UTC)  # time never goes backwards
RUNNERS = {"haiku": "claude", "sonnet": "claude", "opus": "claude", "gpt": "codex"}
TREE = "1" * 40


def tell(ledger):
    with scripted(ledger) as s:
        s.add("login", labels=("backend",), complexity="simple").wait(2).claim().setup(20)
        s.work("sonnet", 10, 0.5).check(passed=False).end("FIXING", fix_iteration=1)
        s.work("sonnet", 10, 0.25).setup(5).check().land("given_test")
        s.add("export", labels=("backend", "billing")).claim().work("haiku", 5, 0.1).check().land("own_test")
        s.revise("repair").claim().work("opus", 10, 3.0).check().land("own_test")
        s.add("paging", labels=("frontend",)).claim().work("opus", 10, 2.0).check(passed=False)
        s.check(retry=1, flaky=True, flaky_tests=("t::pages",)).land("none").wait(30).move("CANCELLED")
        s.add("search").claim().work("gpt", 10, None).check(passed=False).end("FAILED").wait(60).retry()
        s.claim().work("sonnet", 10, 1.0).check().review(0.25).land("none")
        s.add("theme", labels=("frontend",), complexity="simple").claim().work("gpt", 1, None, files=0)
        s.check().end("DONE")
        s.add("upload").claim().work("haiku", 5, 0.1).check(passed=False).end("FAILED")

        s.now = DAY_2
        s.add("webhook", labels=("backend",), complexity="simple").claim().work("sonnet", 10, 0.75)
        s.wait(120).take_over().wait(3).check(purpose="batch").check(minutes=0, for_tree=TREE).land("own_test")
        s.add("tax").claim().work("sonnet", 10, 1.0).second(0.5).check().land("independent_test", "agreed")
        s.add("refund").claim().work("sonnet", 10, 1.0).second(0.5).check().disagree()
        s.wait(15).approve(second=True).check().land("own_test", "disagreed")
        s.add("invoice", labels=("backend",)).claim().work("opus", 10, 4.0)


@contextmanager
def scripted(ledger):
    script = Script(ledger)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log, "timestamp", lambda: timestamp(script.now))
        yield script


class Script:
    """Each method writes what the harness would, for the packet that was added last."""

    def __init__(self, ledger):
        self.ledger, self.now, self.numbers, self.blob = ledger, DAY_1, count(1), ledger.put("{}")

    def write(self, *events):
        self.ledger.transact(lambda _: events, actor="charter")
        return self

    def wait(self, minutes):
        self.now += timedelta(minutes=minutes)
        return self

    def add(self, instruction, revises=None, **fields):
        self.packet, self.request, self.fields = f"wp-{next(self.numbers):08x}", None, fields
        work = Work(instruction=instruction, **fields)
        created = p.PacketCreated(packet=self.packet, phase="PENDING", invoked_by="human", work=work, revises=revises)
        return self.write(created)

    def revise(self, instruction):
        revised = self.packet
        self.add(instruction, revised, **self.fields)
        return self.write(p.PacketRevised(packet=revised, revision=self.packet))

    @property
    def ids(self):
        return {"packet": self.packet, "request": self.request}

    def move(self, phase, **fields):
        return self.write(p.PhaseChanged(**self.ids, phase=phase, reason=phase.lower(), **fields))

    def take_over(self):
        owner = p.Owner(name="charter", run=f"run-{next(self.numbers):08x}")
        return self.write(p.PacketClaimed(packet=self.packet, owner=owner, policy=PinnedSettings()))

    def claim(self):
        return self.take_over().move("ACCEPTED")

    def setup(self, minutes):
        return self.wait(minutes).write(p.SetupRan(packet=self.packet, duration_ms=minutes * 60_000, passed=True))

    def plan(self, agent):
        self.request = f"rq-{next(self.numbers):08x}"
        return self.write(r.RequestPlanned(**self.ids, attempt=1, agent=agent, prompt_blob=self.blob))

    def work(self, model, minutes, cost, files=1):
        blob = self.blob
        self.plan("dev").write(r.RequestStarted(**self.ids, runner=RUNNERS[model], model=model))
        self.move("EXECUTING").wait(minutes)
        usage = r.Usage(input_tokens=1000, output_tokens=100, cost_usd=cost)
        printed = {"stdout_blob": blob, "stderr_blob": blob, "output_blob": blob}
        self.write(
            r.RequestReported(**self.ids, claim=r.AgentReport(status="done", via="report")),
            r.RequestExited(**self.ids, exit_code=0, duration_ms=minutes * 60_000, usage=usage, **printed),
        )
        return self.record(files_changed=files).move("VERIFYING")

    def record(self, **fields):
        return self.write(r.TreeRecorded(**self.ids, tree=TREE, base_tree=TREE, diff_blob=self.blob, **fields))

    def check(self, *, passed=True, minutes=1, purpose="verdict", for_tree=None, **fields):
        usual = {"type": "test", "origin": "test_command", "required": True, "duration_ms": 60_000}
        outcome = {"passed": passed, "exit_code": int(not passed), "output_blob": self.blob, "tests_blob": self.blob}
        run = r.CheckRun(command="pytest", **usual, **outcome, **fields)
        return self.wait(minutes).write(
            r.CheckRan(**self.ids, tree=TREE, purpose=purpose, check=run, for_tree=for_tree)
        )

    def review(self, cost):
        who = {"agent": "qa", "runner": "claude", "model": "haiku", "prompt_blob": self.blob, "output_blob": self.blob}
        return self.write(r.ReviewRecorded(**self.ids, tree=TREE, criteria_met={}, usage=r.Usage(cost_usd=cost), **who))

    def second(self, cost):
        who = {"agent": "second", "runner": "codex", "model": "gpt", "prompt_blob": self.blob, "output_blob": self.blob}
        usage = r.Usage(cost_usd=cost)
        return self.write(r.SecondAttempted(**self.ids, base_tree=TREE, duration_ms=1, usage=usage, **who))

    def land(self, proof, opinion=None):
        self.wait(1).write(r.LandingFinished(**self.ids, target="charter/landed", commit=TREE))
        return self.end("DONE", verified=True, proof=proof, second_opinion=opinion and p.SecondOpinion(outcome=opinion))

    def disagree(self):
        return self.end("BLOCKED", cause="disagreement", second_opinion=p.SecondOpinion(outcome="disagreed"))

    def end(self, phase, cause=None, fix_iteration=None, **verdict):
        status = "failed" if phase == "FIXING" else phase.lower()
        if phase != "FIXING":
            self.write(p.ResultRecorded(**self.ids, verdict=p.RecordedVerdict(status=status, **verdict)))
        self.write(r.RequestClosed(**self.ids, status=status, reason=status))
        return self.move(phase, cause=cause, fix_iteration=fix_iteration)

    def approve(self, *, second=False):
        self.write(p.PacketApproved(packet=self.packet, subject="tree", second=second)).move("VERIFYING")
        if second:
            self.plan("second").write(r.RequestReported(**self.ids, claim=r.AgentReport(status="done", via="second")))
        return self

    def retry(self):
        return self.write(p.PacketRetried(packet=self.packet, note="Try again")).move("PENDING")
