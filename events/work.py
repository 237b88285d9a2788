"""What a packet asks for."""

from typing import Literal

from msgspec import Struct

from charter.events.envelope import Record, Text

Priority = Literal["P0", "P1", "P2"]
Complexity = Literal["simple", "medium", "complex"]
OutputType = Literal["files", "pr", "report", "review", "plan", "decision"]
CheckType = Literal["test", "typecheck", "lint", "build", "runtime", "security", "performance"]
Prove = Literal["off", "record", "ask", "require"]

NEEDS_NO_FILES: tuple[OutputType, ...] = ("report", "review", "plan", "decision")


class Check(Struct, kw_only=True, frozen=True, gc=False):
    """A shell command whose exit status judges the work."""

    type: CheckType = "test"
    command: Text
    required: bool = True
    cwd: str | None = None
    paths: tuple[str, ...] = ()
    retries: int = 0
    criterion: Text | None = None
    timeout_minutes: int | float | None = None
    exclusive: bool = False  # never beside another exclusive check on one machine
    report: str | None = None  # where it writes JUnit XML
    fix: Text | None = None  # a command that mends what it finds, as a formatter does


class Context(Struct, kw_only=True, frozen=True, gc=False):
    """Where the agent should look first."""

    files: tuple[Text, ...] = ()
    directories: tuple[Text, ...] = ()
    references: tuple[Text, ...] = ()
    notes: Text = ""


class ExpectedOutput(Struct, kw_only=True, frozen=True, gc=False):
    """The kind of deliverable. With no type, work that changes no file ends DONE but unverified."""

    type: OutputType | None = None
    description: Text = ""


class Work(Struct, kw_only=True, frozen=True, gc=False):
    """The part of a packet that its author writes and `charter edit` changes."""

    instruction: Text
    agent: str = "dev"
    priority: Priority = "P1"
    complexity: Complexity = "medium"
    timeout_minutes: int | float = 60
    context: Context = Context()
    expected_output: ExpectedOutput = ExpectedOutput()
    success_criteria: tuple[Text, ...] = ()
    test_command: Text | None = None
    verification_spec: tuple[Check, ...] = ()
    specs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    parent: str | None = None
    protected: tuple[str, ...] = ()
    prove: Prove | None = None  # by default, the project's setting
    may_change: tuple[str, ...] = ()  # patterns of the tests that it is meant to change or remove
    hidden_blob: str | None = None  # its hidden tests
    title: Text | None = None  # the subject of its commit
    labels: tuple[Text, ...] = ()
    second_opinion: bool | None = None  # by default, the project's setting

    def checks(self) -> tuple[Check, ...]:
        """The packet's own checks, with `test_command` first."""
        if self.test_command:
            return (Check(command=self.test_command), *self.verification_spec)
        return self.verification_spec


class PinnedSettings(Record, kw_only=True, frozen=True):
    """The project's settings as they stood when a packet was accepted, so that its agent cannot weaken them."""

    checks: tuple[Check, ...] = ()
    protected: tuple[str, ...] = ()
    trust_agent_commands: bool = False
    reviewer: str | None = None
    prove: Prove = "record"
    second_opinion: bool = False
