"""What can be found about a piece of work. The judge finds these, and their kinds say what becomes of the work.

A gate defines its own findings by extending one of the five kinds. Only their own methods turn them into words.
"""

import re
from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal, NamedTuple, TypeVar, get_args

from msgspec import Struct

from charter.events.packets import Cause, Proof, Requirement, SecondOpinion
from charter.names import some_names

MAX_PROVING_TESTS = 50
# An excerpt may end in the middle of one.
_TERMINAL_CODES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-Z])?")


class Place(NamedTuple):
    path: str
    line: int | None = None


class Finding(Struct, frozen=True):
    topic: ClassVar[str | None] = None  # under this name its agent is asked about it once, which costs no attempt

    @property
    def kind(self) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", type(self).__name__).lower()

    def sentence(self) -> str:
        """For people and prompts: one clause, with no capital and no full stop."""
        raise NotImplementedError

    def advice(self) -> str:
        """What an agent is told of it, beyond its sentence."""
        return ""

    def way_out(self) -> str:
        """What a packet's agent may report instead of mending it."""
        return ""

    def places(self) -> Sequence[Place]:
        """What a person should read. With none, the whole change."""
        return ()

    def tests_concerned(self) -> Sequence[str]:
        return ()


class Failure(Finding, frozen=True):
    """The packet fails, with no further attempt."""


class Objection(Finding, frozen=True):
    """The work goes back to its agent."""


class Hold(Finding, frozen=True):
    """The work waits, most often for a person."""

    cause: ClassVar[Cause] = "protected"


class Doubt(Finding, frozen=True):
    """The work may be DONE, but it is not verified."""


class Note(Finding, frozen=True):
    """The result says so, and the work goes on."""


F = TypeVar("F", bound=Finding)


def of_kind(kind: type[F], findings: Iterable[Finding]) -> list[F]:
    return [finding for finding in findings if isinstance(finding, kind)]


def obstacles(findings: Iterable[Finding]) -> list[Finding]:
    """Those that keep work from being DONE."""
    return [finding for finding in findings if isinstance(finding, Failure | Objection | Hold)]


def in_words(findings: Iterable[Finding]) -> str:
    return "; ".join(finding.sentence() for finding in findings)


def feedback(reasons: Sequence[Finding], findings: Iterable[Finding] = (), *, can_report: bool = True) -> str:
    """What an agent is told of work that goes back for these reasons. The notes among `findings` may add to it."""
    listing = "\n".join(f"- {reason.sentence()}" for reason in reasons)
    notes = [note for note in of_kind(Note, findings) if note.topic is None]
    advice = dict.fromkeys(finding.advice() for finding in (*reasons, *notes))
    ways_out = [reason.way_out() for reason in reasons if can_report]
    return _TERMINAL_CODES.sub("", "\n\n".join(filter(None, [listing, *advice, *ways_out])))


# From the one that tells most to the one that tells least, for when several checks each give one.
Why = Literal[
    "weak", "flaky", "cannot_run", "unnoticed", "documents", "rename", "tests_only", "no_change", "unverified", "off"
]

_WHY: dict[Why, str] = {
    "weak": "its tests still pass when its new functions return something unrelated",
    "flaky": "the tests that could show it have both passed and failed on the same files",
    "cannot_run": "the tests could not run without the change",
    "unnoticed": "no test fails without the change",
    "documents": "it changes only documents",
    "rename": "it only renames or moves things",
    "tests_only": "it changes only tests or their settings",
    "no_change": "it changes no file of its own",
    "unverified": "the work is not verified",
    "off": "proofs are turned off",
}
PROOF_WORDS: dict[Proof, str] = {
    "hidden_test": "proven",
    "independent_test": "proven",
    "given_test": "proven",
    "own_test": "tested",
    "none": "untested",
}
_TEST_IN_SHORT: dict[Proof, str] = {
    "hidden_test": "a hidden test",
    "independent_test": "a second agent's test",
    "given_test": "an existing test",
    "own_test": "the agent's own test",
}
_TEST_IN_FULL: dict[Proof, str] = {
    "hidden_test": "a test that the agent never saw",
    "independent_test": "a test that a second agent wrote by itself",
    "given_test": "a test that was there before the work began",
    "own_test": "a test that came with the change",
}


def proof_words(proof: Proof | None) -> str:
    """As in "proven by a hidden test". Empty for work that is not DONE, or that is from before proofs."""
    if proof is None:
        return ""
    return PROOF_WORDS[proof] + ("" if proof == "none" else f" by {_TEST_IN_SHORT[proof]}")


def proof_meaning(proof: Proof) -> str:
    """What Charter saw, as a sentence for someone who does not know its words."""
    if proof == "none":
        return "No test is known to notice this change."
    return f"{Noticed(proof, ()).sentence().capitalize()}."


class Noticed(Note, frozen=True):
    """These tests fail without the change, and pass with it."""

    proof: Proof
    tests: tuple[str, ...]
    does_not_load: bool = False  # on the old source, so its assertions were never seen to fail
    wrong_code_untried: bool = False  # its new functions could not be replaced by ones that build

    def sentence(self) -> str:
        without = "does not even load or build" if self.does_not_load else "fails"
        untried = ". Whether it notices wrong code was not tried" if self.wrong_code_untried else ""
        return f"{_TEST_IN_FULL[self.proof]} {without} without the change, and passes with it{untried}"


class NoProof(Note, frozen=True):
    why: Why
    tests: tuple[str, ...] = ()  # the weak ones

    def sentence(self) -> str:
        return _WHY[self.why]


def strongest(findings: Iterable[Finding]) -> Noticed | NoProof:
    """The proof that these findings amount to, with all the tests that give one of that strength."""
    findings = list(findings)
    if not (proofs := of_kind(Noticed, findings)):
        lacks = of_kind(NoProof, findings)
        return min(lacks, key=lambda each: get_args(Why).index(each.why), default=NoProof("unverified"))
    best = min((each.proof for each in proofs), key=get_args(Proof).index)
    equals = [each for each in proofs if each.proof == best]
    return Noticed(
        best,
        tuple(dict.fromkeys(test for each in equals for test in each.tests))[:MAX_PROVING_TESTS],
        all(each.does_not_load for each in equals),
        all(each.wrong_code_untried for each in equals),
    )


class ProofWanted(Note, frozen=True):
    topic: ClassVar[str] = "proof"
    lack: NoProof

    def sentence(self) -> str:
        return f"no test shows that the change works: {self.lack.sentence()}"

    def advice(self) -> str:
        if self.lack.tests:
            listing = "".join(f"\n- {test}" for test in self.lack.tests[:MAX_PROVING_TESTS])
            return (
                "Your checks pass. But with the bodies of your new functions replaced by ones that return something "
                f"unrelated, these tests still passed:{listing}\n\nMake a test assert what those functions do."
            )
        return (
            "Your checks pass. Add a test that fails without your change and passes with it, where the checks will "
            "run it."
        )

    def way_out(self) -> str:
        return "If no test can notice this change, as with a refactoring, report done with `--same-behaviour`."


class ProofRequired(Hold, frozen=True):
    cause: ClassVar[Cause] = "proof"
    lack: NoProof

    def sentence(self) -> str:
        return f"it needs a proof or a person: {self.lack.sentence()}"


class ExitCodeOnly(Note, frozen=True):
    command: str

    def sentence(self) -> str:
        return f"`{self.command[:200]}` reported no tests, so only its exit code was seen"


class Uncovered(Note, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return f"no check covers {some_names(self.paths)}"

    def places(self) -> Sequence[Place]:
        return list(map(Place, self.paths))


class Linked(Note, frozen=True):
    requirement: Requirement

    def sentence(self) -> str:
        return f"{self.requirement.ref} has {some_names(self.requirement.tests) or 'no test'}"


class Opinion(Note, frozen=True):
    """What came of a second opinion. `text` has the tests on which the two disagree, and what each solution did."""

    opinion: SecondOpinion
    text: str = ""

    def sentence(self) -> str:
        return opinion_in_words(self.opinion)


def opinion_in_words(opinion: SecondOpinion) -> str:
    if opinion.taken:
        decision = "answered with a note" if opinion.taken == "note" else f"chose the {opinion.taken}'s work"
        return f"two agents disagreed on {some_names(opinion.tests)}, and a person {decision}"
    return {
        "agreed": "a second agent's tests pass on it",
        "disagreed": f"a second agent's tests fail on it: {some_names(opinion.tests)}",
        "mended": "its agent changed it after seeing a second agent's test fail, so that test is not independent",
        "none": f"there was no second opinion: {opinion.reason}",
    }[opinion.outcome]
