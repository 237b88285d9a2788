"""The rule for an attempt's outcome, with no git and no disk."""

from typing import ClassVar

import pytest

from charter.events.requests import AgentReport, CheckRun
from charter.events.work import ExpectedOutput, Work
from charter.findings import Doubt, Failure, Hold, Objection
from charter.projections.packets import PacketState
from charter.rules import phases
from charter.rules.evidence import Evidence
from charter.rules.outcome import Block, Conflict, Divided, Done, Fail, Fix, Land, Reopen, outcome

PASSED = CheckRun(
    type="test",
    command="true",
    origin="test_command",
    required=True,
    passed=True,
    exit_code=0,
    duration_ms=1,
    output_blob="",
)
BY_HAND = AgentReport(status="done", via="manual")
NEW_CONFLICT = Conflict(("a.txt",), is_new=True)
MARKERS_LEFT = Conflict(("a.txt",), is_new=False)


def finding(kind, asked_about=None):
    class Found(kind, frozen=True):
        topic: ClassVar = asked_about

        def sentence(self):
            return kind.__name__

    return Found()


FAILURE, OBJECTION, HOLD, DOUBT = map(finding, (Failure, Objection, Hold, Doubt))
REMOVED_TEST = finding(Hold, "tests")
EXPLAINED = AgentReport(status="done", via="report", changed_tests="The feature is gone")


def packet(output=None, **state):
    work = Work(instruction="Work", complexity="simple", expected_output=ExpectedOutput(type=output))
    return PacketState("wp-00000001", 1, 1, "", "", "human", work, "VERIFYING", [], **state)


def evidence(*findings, **fields):
    usual = {"report": AgentReport(status="done", via="report"), "changed": True, "checks": [PASSED]}
    return Evidence(tree="tree", findings=findings, **usual | fields)


# spec: lifecycle#attempts, lifecycle#blocked-packets
@pytest.mark.parametrize(
    ("state", "known", "expected"),
    [
        (packet(), evidence(), Done),
        (packet(), evidence(must_land=True), Land),
        (packet(), evidence(DOUBT, must_land=True), Land),
        (packet(), evidence(HOLD, must_land=True), Block),
        (packet(), evidence(Divided()), Block),
        (packet(), evidence(REMOVED_TEST), Fix),
        (packet(fix_iteration=2), evidence(REMOVED_TEST), Fix),
        (packet(asked=("tests",)), evidence(REMOVED_TEST), Block),
        (packet(asked=("secret",)), evidence(REMOVED_TEST), Fix),
        (packet(), evidence(REMOVED_TEST, report=EXPLAINED), Block),
        (packet(), evidence(REMOVED_TEST, may_fix=False), Block),
        (packet(), evidence(OBJECTION, must_land=True), Fix),
        (packet(), evidence(HOLD, OBJECTION), Fix),
        (packet(fix_iteration=1), evidence(OBJECTION), Fix),
        (packet(fix_iteration=2), evidence(OBJECTION), Fail),
        (packet(), evidence(OBJECTION, may_fix=False), Fail),
        (packet(), evidence(OBJECTION, report=BY_HAND), Reopen),
        (packet(), evidence(FAILURE, report=BY_HAND), Fail),
        (packet(), evidence(HOLD, OBJECTION, FAILURE), Fail),
    ],
)
def test_the_outcome(state, known, expected):
    assert type(outcome(state, known)) is expected


# spec: lifecycle#attempts
@pytest.mark.parametrize(
    ("state", "findings", "spent"),
    [
        (packet(), [NEW_CONFLICT], 1),
        (packet(fix_iteration=1), [NEW_CONFLICT], 2),
        (packet(fix_iteration=1, sent_back_for_conflict=True), [NEW_CONFLICT], 1),
        (packet(fix_iteration=1, sent_back_for_conflict=True), [MARKERS_LEFT], 2),
        (packet(fix_iteration=1, sent_back_for_conflict=True), [OBJECTION], 2),
        (packet(fix_iteration=0, sent_back_for_conflict=True), [NEW_CONFLICT], 1),
    ],
)
def test_only_a_repeated_conflict_spends_no_attempt(state, findings, spent):
    assert outcome(state, evidence(*findings)).attempts_spent == spent


@pytest.mark.parametrize(
    ("state", "known", "why_not"),
    [
        (packet(), evidence(), None),
        (packet(), evidence(DOUBT), "Doubt"),
        (packet(), evidence(checks=[]), "no required check ran"),
        (packet(), evidence(changed=False), "no file changed"),
        (packet(output="report"), evidence(changed=False), None),
    ],
)
def test_what_verified_means(state, known, why_not):
    verdict = outcome(state, known).verdict
    assert verdict.unverified_reason == why_not
    assert verdict.verified is (why_not is None)


# spec: lifecycle#phases
@pytest.mark.parametrize(
    ("known", "phase", "request_status"),
    [
        (evidence(), "DONE", "done"),
        (evidence(OBJECTION), "FIXING", "failed"),
        (evidence(OBJECTION, report=BY_HAND), "PENDING", "failed"),
        (evidence(HOLD), "BLOCKED", "blocked"),
        (evidence(Divided()), "BLOCKED", "done"),
        (evidence(FAILURE), "FAILED", "failed"),
    ],
)
def test_each_outcome_closes_the_request_and_moves_the_packet(known, phase, request_status):
    *_, closed, moved = phases.conclude(packet(), "rq-00000001", outcome(packet(), known))
    assert moved.phase == phase
    assert closed.status == request_status
