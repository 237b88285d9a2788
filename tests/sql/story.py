"""Two days of invented work, small enough that every figure about it can be worked out on paper.

| Packet   | Complexity | Attempts (model, cost, outcome)                      | Ends as                    |
| -------- | ---------- | ---------------------------------------------------- | -------------------------- |
| login    | simple     | sonnet 0.50 test failed; sonnet 0.25 passed          | DONE, verified, on day 1   |
| export   | simple     | opus 2.00 passed after a flake                       | DONE on day 1, rejected    |
| paging   | medium     | gpt unknown interrupted; gpt unknown test failed     | FAILED on day 1            |
| webhook  | simple     | sonnet 1.00, and 0.25 for its review, passed         | DONE, verified, on day 2   |
| search   | medium     | none; it is after paging                             | PENDING                    |
| legacy   | medium     | none; imported                                       | DONE, unverified           |

Each agent that ends reports that it is done. An attempt takes 10 minutes.
"""

from datetime import UTC, datetime, timedelta

import pytest

from charter.events import log
from charter.events import packets as p
from charter.events import requests as r
from charter.events import specs as s
from charter.events.envelope import timestamp
from charter.events.work import PinnedSettings, Work

LOGIN, EXPORT, PAGING, WEBHOOK, SEARCH, LEGACY = (f"wp-0000000{n}" for n in range(1, 7))
RUNNERS = {"sonnet": "claude", "opus": "claude", "gpt": "codex"}
DAY_1, DAY_2 = datetime(2100, 3, 1, 9, tzinfo=UTC), datetime(2100, 3, 2, 9, tzinfo=UTC)  # time never goes backwards


def tell(ledger):
    story = Story(ledger)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(log, "timestamp", lambda: timestamp(story.now))
        story.tell()


class Story:
    def __init__(self, ledger):
        self.ledger, self.now, self.requests = ledger, DAY_1, 0

    def write(self, *events):
        self.ledger.transact(lambda _: events, actor="charter")

    def tell(self):
        self.sync("v1")
        self.create(LOGIN, "Add login", complexity="simple", success_criteria=("Tokens expire", "Errors are logged"))
        self.create(EXPORT, "Fix the CSV export", complexity="simple")
        self.create(PAGING, "Test paging", agent="qa")
        self.create(SEARCH, "Speed up search", after=(PAGING,))
        self.create(LEGACY, "Old work", phase="DONE")
        pin = r.SpecPin(spec="auth", path="spec/auth.md", version="v1", text_blob=self.ledger.put("v1"))
        self.attempt(LOGIN, "sonnet", 0.5, [False], "FIXING", pins=(pin,))
        self.attempt(LOGIN, "sonnet", 0.25, [True], "DONE", attempt=2, pins=(pin,))
        self.attempt(EXPORT, "opus", 2.0, [False, True], "DONE")
        self.attempt(PAGING, "gpt", None, [], "PENDING", agent="qa")
        self.attempt(PAGING, "gpt", None, [False], "FAILED", agent="qa")
        self.now = DAY_2
        self.sync("v2")
        self.write(p.PhaseChanged(packet=EXPORT, phase="CANCELLED", reason="it drops the header"))
        self.create(WEBHOOK, "Add the webhook", complexity="simple")
        self.attempt(WEBHOOK, "sonnet", 1.0, [True], "DONE", review_cost=0.25)

    def sync(self, version):
        blob = self.ledger.put(version)
        self.write(s.SpecSynced(spec="auth", path="spec/auth.md", title="Auth", version=version, body_blob=blob))

    def create(self, packet, instruction, phase="PENDING", **fields):
        work = Work(instruction=instruction, **fields)
        self.write(p.PacketCreated(packet=packet, phase=phase, invoked_by="human", work=work))

    def attempt(self, packet, model, cost, runs, ending, *, attempt=1, agent="dev", pins=(), review_cost=None):
        self.requests += 1
        ids, put = {"packet": packet, "request": f"rq-{self.requests:08x}"}, self.ledger.put
        blob, tree, command = put("Some text"), f"{self.requests:040x}", "make e2e" if packet == EXPORT else "pytest"
        if attempt == 1:
            claimed = p.PacketClaimed(packet=packet, owner=p.Owner(name="charter"), policy=PinnedSettings())
            self.write(claimed, p.PhaseChanged(packet=packet, phase="ACCEPTED", reason="claimed"))
        self.write(
            r.RequestPlanned(**ids, attempt=attempt, agent=agent, prompt_blob=put(f"Do {packet}.\nNow.\n"), pins=pins),
            r.RequestStarted(**ids, runner=RUNNERS[model], model=model),
            p.PhaseChanged(**ids, phase="EXECUTING", reason="started"),
        )
        self.now += timedelta(minutes=10)
        basis = "reported" if cost else "unknown"
        usage = r.Usage(input_tokens=1000, output_tokens=100, cost_usd=cost, cost_basis=basis)
        printed = {"stdout_blob": blob, "stderr_blob": blob, "output_blob": blob}
        self.write(r.RequestExited(**ids, exit_code=0, duration_ms=600_000, usage=usage, **printed))
        if runs:
            self.write(
                r.RequestReported(**ids, claim=r.AgentReport(status="done", via="report", summary="All done")),
                p.PhaseChanged(**ids, phase="VERIFYING", reason="reported"),
                r.TreeRecorded(**ids, tree=tree, base_tree=tree, diff_blob=blob, files_changed=1),
            )
        for retry, passed in enumerate(runs):
            outcome = {"passed": passed, "exit_code": int(not passed), "retry": retry, "flaky": passed and retry > 0}
            output = put("1 passed\n" if passed else f"FAILED in {packet}\n")
            facts = {"type": "test", "origin": "test_command", "required": True, "duration_ms": 2000}
            run = r.CheckRun(command=command, output_blob=output, **facts, **outcome)
            self.write(r.CheckRan(**ids, tree=tree, purpose="verdict", check=run))
        if review_cost:
            reviewer = {"agent": "qa", "runner": "claude", "prompt_blob": blob, "output_blob": blob, "criteria_met": {}}
            self.write(r.ReviewRecorded(**ids, tree=tree, usage=r.Usage(cost_usd=review_cost), **reviewer))
        if ending in ("DONE", "FAILED"):
            verdict = p.RecordedVerdict(
                status=ending.lower(),
                verified=ending == "DONE",
                checked_in="clean_tree",
                sandbox="auto",
                output_files=("src/app.py", f"src/{packet[-1]}.py"),
                criteria_met={"Tokens expire": True, "Errors are logged": None} if packet == LOGIN else {},
                confirmed_by={"Tokens expire": "pytest"} if packet == LOGIN else {},
            )
            self.write(p.ResultRecorded(**ids, verdict=verdict))
        status = {"DONE": "done", "PENDING": "interrupted"}.get(ending, "failed")
        self.write(
            r.RequestClosed(**ids, status=status, reason=status), p.PhaseChanged(**ids, phase=ending, reason=status)
        )
