"""What `prove` does to work with no proof."""

import pytest
from msgspec.structs import replace

from charter.events.requests import AgentReport
from charter.events.work import PinnedSettings
from charter.findings import NoProof, Noticed, strongest
from charter.rules.outcome import Block, Done, Fix, outcome
from tests.rules.test_outcome import DOUBT, HOLD, evidence, packet

UNNOTICED, OWN, GIVEN = NoProof("unnoticed"), Noticed("own_test", ("a",)), Noticed("given_test", ("b",))


SAME_BEHAVIOUR = AgentReport(status="done", via="report", same_behaviour=True)


def change(*findings, proof=UNNOTICED, **fields):
    return evidence(*findings, proof, **{"files": ["calc.py"], "changes_code": True} | fields)


# spec: lifecycle#blocked-packets
@pytest.mark.parametrize(
    ("prove", "state", "known", "expected"),
    [
        ("off", packet(), change(proof=NoProof("off")), Done),
        ("record", packet(), change(), Done),
        ("ask", packet(), change(), Fix),
        ("ask", packet(), change(proof=NoProof("flaky")), Fix),
        ("ask", packet(fix_iteration=2), change(), Fix),
        ("ask", packet(asked=("proof",)), change(), Done),
        ("ask", packet(), change(proof=OWN), Done),
        ("ask", packet(), change(proof=NoProof("rename")), Done),
        ("ask", packet(), change(may_fix=False), Done),
        ("ask", packet(), change(HOLD), Block),
        ("ask", packet(), change(proof=NoProof("weak", ("a",))), Fix),
        ("ask", packet(), change(report=SAME_BEHAVIOUR), Done),
        ("require", packet(), change(report=SAME_BEHAVIOUR), Block),
        ("require", packet(), change(), Fix),
        ("require", packet(asked=("proof",)), change(), Block),
        ("require", packet(), change(proof=NoProof("tests_only")), Block),
        ("require", packet(), change(DOUBT, proof=NoProof("unverified")), Block),
        ("require", packet(), change(proof=OWN), Done),
        ("require", packet(), change(is_approved=True), Done),
        ("require", packet(), change(documents_only=True), Done),
        ("require", packet(output="report", asked=("proof",)), change(), Block),
        ("require", packet(output="report"), change(files=["findings.json"], changes_code=False), Done),
    ],
)
def test_what_happens_without_a_proof(prove, state, known, expected):
    assert type(outcome(replace(state, policy=PinnedSettings(prove=prove)), known)) is expected


# spec: lifecycle#attempts
def test_asking_for_a_test_spends_no_attempt():
    assert outcome(packet(fix_iteration=1, policy=PinnedSettings(prove="ask")), change()).attempts_spent == 1


@pytest.mark.parametrize(
    ("known", "proof"), [(change(proof=OWN), "own_test"), (change(DOUBT, proof=OWN), "none"), (change(HOLD), None)]
)
def test_only_verified_work_has_a_proof(known, proof):
    assert outcome(packet(), known).verdict.proof == proof


@pytest.mark.parametrize(
    ("found", "best"),
    [
        ([UNNOTICED, OWN], OWN),
        ([OWN, GIVEN], GIVEN),
        ([OWN, Noticed("own_test", ("c",))], Noticed("own_test", ("a", "c"))),
        ([UNNOTICED, NoProof("flaky")], NoProof("flaky")),
    ],
)
def test_the_strongest_proof_counts(found, best):
    assert strongest(found) == best
