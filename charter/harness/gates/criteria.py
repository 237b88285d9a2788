"""What the packet asked for in words: its success criteria, and the kind of its output."""

from collections.abc import Iterator

from charter.events.work import OutputType
from charter.harness.gates.checks import CheckFailed
from charter.harness.gates.submission import Submission
from charter.rules.criteria import Testimony, decisive, reworded_denials
from charter.rules.findings import Objection


class CriterionUnmet(Objection, frozen=True):
    testimony: Testimony

    def sentence(self) -> str:
        return f"not met, says the {self.testimony.who}: {self.testimony.criterion}"


class NoOutput(Objection, frozen=True):
    expected: OutputType

    def sentence(self) -> str:
        return f"the packet asks for {self.expected} as its output, but no file changed"


def criteria(submission: Submission) -> Iterator[CriterionUnmet]:
    work, evidence = submission.packet.work, submission.evidence
    for testimony in (*decisive(work, evidence), *reworded_denials(work, evidence)):
        is_said_already = testimony.witness == "check" and evidence.found(CheckFailed)
        if not testimony.met and not is_said_already:
            yield CriterionUnmet(testimony)


def expected_output(submission: Submission) -> Iterator[NoOutput]:
    expected, evidence = submission.packet.work.expected_output.type, submission.evidence
    if (expected == "files" or expected == "pr") and not evidence.changed and not evidence.by_hand:
        yield NoOutput(expected)
