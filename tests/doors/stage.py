"""Putting packets into any state quickly, with any text, through the real write path. No agent runs."""

import os
from functools import partial

from charter.events import packets as p
from charter.events import requests as r
from charter.events.work import PinnedSettings
from charter.packets.authoring import draft_of, stored
from charter.rules.creation import Origin, create

DIFF = """\
diff --git a/app.py b/app.py
--- a/app.py
+++ b/app.py
@@ -7,2 +7,2 @@ def total():
 rate = 2
-return rate + 1
+return rate * 2
"""


def part(path, lines=1):
    """One file's part of a diff."""
    added = "".join(f"+line {number}\n" for number in range(1, lines + 1))
    return f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -0,0 +1,{lines} @@\n{added}"


def held(ledger, instruction, **fields):
    """A packet that an agent added, whose commands wait."""
    drafts = stored(ledger, [draft_of({"instruction": instruction, **fields}, "The packet")])
    origin = Origin(invoked_by="dev", trusted=frozenset())
    return ledger.transact(lambda state: create(state, drafts, origin)[1])[0].packet


class Attempt:
    """Making one starts it. Each method takes it one step further."""

    def __init__(self, ledger, packet, *, runner="claude", model="sonnet", prompt="The prompt.", run=None):
        self.ledger, self.packet, self.id, self.tree = ledger, packet, "rq-" + os.urandom(4).hex(), os.urandom(20).hex()
        self.ids = {"packet": packet, "request": self.id}
        self.move = partial(p.PhaseChanged, **self.ids)
        before = ledger.read(lambda state: state.packet(packet))
        self.number = len(before.requests) + 1
        owner = p.Owner(name=runner, run=run)
        claim = [
            p.PacketClaimed(packet=packet, owner=owner, policy=PinnedSettings()),
            self.move(phase="ACCEPTED", reason="claimed"),
        ]
        self.append(
            *(claim if before.phase == "PENDING" else []),
            r.RequestPlanned(**self.ids, attempt=self.number, agent="dev", prompt_blob=ledger.put(prompt)),
            r.RequestStarted(**self.ids, runner=runner, model=model, run=owner.run),
            self.move(phase="EXECUTING", reason=f"{runner} started"),
        )

    def append(self, *events):
        self.ledger.transact(lambda state: events, actor="charter")
        return self

    def exit(self, *, output="The output.", diff=DIFF, cost=0.25):
        blob = self.ledger.put(output)
        basis = "unknown" if cost is None else "reported"
        usage = r.Usage(input_tokens=18400, output_tokens=2150, cost_usd=cost, cost_basis=basis)
        blobs = {"stdout_blob": blob, "stderr_blob": blob, "output_blob": blob}
        files = {"diff_blob": self.ledger.put(diff), "files_changed": diff.count("diff --git")}
        return self.append(
            r.RequestExited(**self.ids, exit_code=0, duration_ms=90_000, usage=usage, **blobs),
            self.move(phase="VERIFYING", reason="the agent reported done"),
            r.TreeRecorded(**self.ids, tree=self.tree, base_tree="0" * 40, **files),
        )

    def check(self, command, *, passed, output="", purpose="verdict", **fields):
        outcome = {"passed": passed, "exit_code": int(not passed), "output_blob": self.ledger.put(output)}
        usual = {"type": "test", "origin": "test_command", "required": True, "duration_ms": 4200}
        run = r.CheckRun(command=command, **outcome, **usual | fields)
        return self.append(r.CheckRan(**self.ids, tree=self.tree, purpose=purpose, check=run))

    def review(self, cost):
        blob = self.ledger.put("The review.")
        fields = {"agent": "qa", "runner": "claude", "prompt_blob": blob, "output_blob": blob, "criteria_met": {}}
        return self.append(r.ReviewRecorded(**self.ids, tree=self.tree, usage=r.Usage(cost_usd=cost), **fields))

    def land(self, **revert):
        landing = {**self.ids, "target": "main", "commit": "c" * 40, **revert}
        return self.append(r.LandingStarted(**landing, old_commit="b" * 40), r.LandingFinished(**landing))

    def end(self, phase, reason, *, cause=None, **verdict):
        status = "failed" if phase == "FIXING" else phase.lower()
        result = p.ResultRecorded(**self.ids, verdict=p.RecordedVerdict(status=status, tree=self.tree, **verdict))
        return self.append(
            *([] if phase == "FIXING" else [result]),
            r.RequestClosed(**self.ids, status=status, reason=reason),
            self.move(phase=phase, reason=reason, cause=cause),
        )


def disagreed(ledger, packet):
    """An attempt that is held, since a second agent's test fails on it."""
    text = ledger.put(
        "def test_half():\n    assert rounded(2.5) == 3\n\nThe first solution: 2 != 3\nThe second: passed"
    )
    opinion = p.SecondOpinion(outcome="disagreed", tests=("test_half",), tree="2" * 40, text_blob=text)
    verdict = {"summary": "Halves round to even.", "second_opinion": opinion}
    return Attempt(ledger, packet).exit().end("BLOCKED", "two agents disagree", cause="disagreement", **verdict)
