"""Findings for checks that cannot even start, in whichever gate: setup fails, or they would read the wrong files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from charter.events.packets import Cause
from charter.harness.gates.submission import Submission
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.right_tree import ReadsCheckout
from charter.rules.findings import Hold, Objection
from charter.rules.names import fenced


class BreaksSetup(Objection, frozen=True):
    command: str
    output: str

    def sentence(self) -> str:
        return f"the setup command `{self.command[:200]}` fails on its files"

    def advice(self) -> str:
        return f"Output of the setup command:\n{fenced(self.output)}"


class WrongFiles(Hold, frozen=True):
    cause: ClassVar[Cause] = "landing"
    problem: str
    cure: str

    def sentence(self) -> str:
        return f"{self.problem} {self.cure}"


@contextmanager
def if_checks_cannot_run(submission: Submission) -> Iterator[None]:
    findings = submission.evidence.findings
    try:
        yield
    except ReadsCheckout as error:
        findings.append(WrongFiles(error.message, error.hint))
    except SetupFailed as error:
        submission.clean_place(submission.workspace.base_tree)  # if it fails here too, the work is not to blame
        findings.append(BreaksSetup(error.command, error.output))
