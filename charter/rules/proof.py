"""What a proof is, how it is put in words, and what a packet without one is asked for."""

from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct

from charter.events.packets import Proof
from charter.events.work import Policy, Prove, Work
from charter.rules.findings import Hold, Objection

MAX_PROVING_TESTS = 50

# From the one that tells most to the one that tells least, for when several checks each give one.
Why = Literal["flaky", "cannot_run", "unnoticed", "documents", "rename", "tests_only", "no_change", "unverified", "off"]

_WHY: dict[Why, str] = {
    "flaky": "the tests that could prove it have both passed and failed on the same files",
    "cannot_run": "the checks could not be run on the old source",
    "unnoticed": "no test fails without the change",
    "documents": "it changes only documents",
    "rename": "it only renames things",
    "tests_only": "it changes only tests or their settings",
    "no_change": "it changes no file of its own",
    "unverified": "the work is not verified",
    "off": "proofs are turned off",
}
_WHOSE: dict[Proof, str] = {
    "hidden_test": "a test that the agent never saw",
    "independent_test": "a test that a second agent wrote by itself",
    "given_test": "a test that was there before the agent started",
    "own_test": "a test that the agent wrote or changed",
}


class Proven(Struct, frozen=True):
    proof: Proof
    tests: tuple[str, ...]
    does_not_load: bool = False  # on the old source, so its assertions were never seen to fail

    def sentence(self) -> str:
        without = "does not even load or build" if self.does_not_load else "fails"
        return f"{_WHOSE[self.proof]} {without} without the change, and passes with it"


class NoProof(Struct, frozen=True):
    why: Why

    def sentence(self) -> str:
        return _WHY[self.why]


class ProofWanted(Objection, frozen=True):
    lack: NoProof

    def sentence(self) -> str:
        return f"nothing proves the change: {self.lack.sentence()}"

    def advice(self) -> str:
        return (
            "Your checks pass. Add a test that fails without your change and passes with it, where the checks will "
            "run it. If no test can notice this change, as with a refactoring, change nothing and report done."
        )


class ProofRequired(Hold, frozen=True):
    lack: NoProof

    def sentence(self) -> str:
        return f"it needs a proof or a person: {self.lack.sentence()}"


def prove_mode(work: Work, policy: Policy) -> Prove:
    return work.prove or policy.prove


def strongest(found: Sequence[Proven | NoProof]) -> Proven | NoProof:
    """With all the tests that give a proof of that strength."""
    proofs = [each for each in found if isinstance(each, Proven)]
    if not proofs:
        lacks = [each for each in found if isinstance(each, NoProof)]
        return min(lacks, key=lambda each: get_args(Why).index(each.why), default=NoProof("unverified"))
    best = min((each.proof for each in proofs), key=get_args(Proof).index)
    equals = [each for each in proofs if each.proof == best]
    tests = list(dict.fromkeys(test for each in equals for test in each.tests))
    return Proven(best, tuple(tests[:MAX_PROVING_TESTS]), all(each.does_not_load for each in equals))
