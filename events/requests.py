"""Events in one attempt at a packet: the prompt, the agent, its report, the checks and the landing."""

from typing import Annotated, Literal

from charter.events.envelope import Record, RequestEvent, Since, Text
from charter.events.packets import SandboxMode, Verdict
from charter.events.work import CheckType

RequestStatus = Literal["planned", "running", "done", "failed", "blocked", "interrupted", "cancelled"]
ReportStatus = Literal["done", "failed", "blocked"]
CheckPurpose = Literal["verdict", "originals", "recheck", "revert", "land"]
CheckQuestion = Literal[
    "ignored_files", "base", "proof", "confirmation", "suppressions", "other_tests", "hidden", "batch"
]


class SpecPin(Record, kw_only=True, frozen=True):
    """The exact text of a document, or of one section, that a prompt carried."""

    spec: str
    section: str | None = None
    path: str
    version: str
    text_blob: str


class Usage(Record, kw_only=True, frozen=True):
    """Tokens and cost. `input_tokens` never includes cached tokens, whichever client reported them."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    cost_basis: Literal["reported", "price_table", "unknown"] = "unknown"


class AgentReport(Record, kw_only=True, frozen=True):
    """What the agent says of its own work. `summary` is short; `text_blob` holds a longer report whole."""

    status: ReportStatus
    via: Literal["report", "block", "exit_code", "manual", "children"]
    summary: Text = ""
    text_blob: str | None = None
    output_files: tuple[str, ...] = ()
    criteria_met: dict[Text, bool | None] = {}


class CheckRun(Record, kw_only=True, frozen=True):
    """One run of one check. `exit_code` is null when it ran out of time; `flaky` marks a pass after a failure."""

    type: CheckType
    command: Text
    origin: Literal["test_command", "verification_spec", "charter.toml"]
    required: bool
    passed: bool
    exit_code: int | None
    duration_ms: int
    output_blob: str
    cwd: str | None = None
    criterion: Text | None = None
    retry: int = 0
    flaky: bool = False
    written: Text | None = None  # the command as its author wrote it, if the checkout's path had to be replaced
    tests_blob: str | None = None  # the result of each test, if it reported any
    test_count: int = 0
    failed_tests: tuple[Text, ...] = ()  # the first few
    flaky_tests: tuple[Text, ...] = ()  # those that gave another result on this very tree before


class ApprovalTally(Record, kw_only=True, frozen=True):
    """One approval rule, applied to a change. `paths` are the first that it covers."""

    paths: tuple[str, ...]
    count: int
    signers: str
    approvers: dict[str, str]  # the fingerprint and the owner of each key that counts
    refused: tuple[Text, ...] = ()  # why other signatures on this change do not


class RequestPlanned(RequestEvent, tag="request.planned", kw_only=True):
    """A prompt was built and stored. This claims nothing."""

    attempt: int
    agent: str
    prompt_blob: str
    pins: tuple[SpecPin, ...] = ()


class WorkspacePrepared(RequestEvent, tag="workspace.prepared", kw_only=True):
    """Where the attempt works. `base_tree` is the files without this packet's work; a worktree has a `branch`."""

    directory: str
    base_tree: str
    base_commit: str | None = None
    branch: str | None = None
    target: str | None = None


class RequestStarted(RequestEvent, tag="request.started", kw_only=True):
    """The runner's process started, or work under `charter claim` was handed in."""

    runner: str
    run: str | None = None
    model: str | None = None
    command_blob: str | None = None
    sandbox: SandboxMode | None = None


class RequestReported(RequestEvent, tag="request.reported", kw_only=True):
    """The agent reported an outcome. `message` names the inbox message, which is appended once."""

    claim: AgentReport
    message: str | None = None


class RequestExited(RequestEvent, tag="request.exited", kw_only=True):
    """The agent's processes have ended. `exit_code` is null when nobody saw it."""

    exit_code: int | None
    duration_ms: int
    stdout_blob: str
    stderr_blob: str
    output_blob: str
    usage: Usage
    model: str | None = None
    session: str | None = None
    usage_is_partial: bool = False  # the client left some out, such as that of its subagents
    denied: tuple[Text, ...] = ()  # the permissions that the agent was refused


class TreeRecorded(RequestEvent, tag="tree.recorded", kw_only=True):
    """The files as the attempt left them. The checks that follow judge this tree.

    `idle` means that all that differs from `base_tree` was written by checks.
    """

    tree: str
    base_tree: str
    diff_blob: str
    files_changed: int
    base_commit: str | None = None
    commit: str | None = None
    conflicts: tuple[str, ...] = ()
    idle: bool = False
    unrecordable: tuple[str, ...] = ()  # submodules with edits that the tree lacks
    committed: tuple[str, ...] = ()  # in place: the changed files that its agent committed itself


class CheckRan(RequestEvent, tag="check.ran", kw_only=True):
    """A check ran on `tree`: for the verdict, with protected files restored, for `recheck`, on a revert, or for `land`.

    Any other run that a verdict needs has the purpose `originals` too, and says in `question` what it is for.
    In a batch, each packet gets a copy of the shared run, with its own recorded tree as `for_tree`.
    """

    tree: str
    purpose: Annotated[CheckPurpose, Since(2, values=("land",))]
    check: CheckRun
    question: CheckQuestion | None = None
    for_tree: Annotated[str | None, Since(2)] = None


class ReviewRecorded(RequestEvent, tag="review.recorded", kw_only=True):
    """A reviewer role judged the criteria that no check proves."""

    agent: str
    runner: str
    tree: str
    prompt_blob: str
    output_blob: str
    criteria_met: dict[Text, bool | None]
    summary: Text = ""
    model: str | None = None
    usage: Usage


class ApprovalsCounted(RequestEvent, tag="approvals.counted", kw_only=True):
    """The base's approval rules apply to this change. It waits unless each has its count."""

    since_format = 2

    tree: str
    requester: str | None = None
    tallies: tuple[ApprovalTally, ...]


class LandingStarted(RequestEvent, tag="landing.started", kw_only=True):
    """The intent to move `target` from `old_commit` to `commit`. Nothing can cancel the packet until it is settled.

    `verdict` becomes the packet's result if it does move, also when `run` dies first.
    """

    target: str
    old_commit: str
    commit: str
    revert: bool = False
    run: str | None = None
    verdict: Verdict | None = None


class LandingFinished(RequestEvent, tag="landing.finished", kw_only=True):
    """`commit` is on `target`."""

    target: str
    commit: str
    revert: bool = False


class LandingAbandoned(RequestEvent, tag="landing.abandoned", kw_only=True):
    """The target did not move. With `already_reverted`, a revert found that the target no longer has the work."""

    reason: Text
    already_reverted: bool = False


class BranchPublished(RequestEvent, tag="branch.published", kw_only=True):
    """The branch went out for review in place of landing. Dependants wait until the target has it."""

    branch: str
    commit: str
    output_blob: str | None = None


class RequestClosed(RequestEvent, tag="request.closed", kw_only=True):
    """The attempt is over. `feedback_blob` is what the next prompt says of it."""

    status: RequestStatus
    reason: Text
    feedback_blob: str | None = None
