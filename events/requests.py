"""Events in one attempt at a packet: the prompt, the agent, its report, the checks and the landing."""

from typing import Literal

from charter.events.envelope import PacketEvent, Record, RequestEvent, Text
from charter.events.packets import RecordedVerdict, SandboxMode
from charter.events.work import CheckType

ForgeState = Literal["open", "merged", "closed"]
RequestStatus = Literal["planned", "running", "done", "failed", "blocked", "interrupted", "cancelled"]
ReportStatus = Literal["done", "failed", "blocked"]
CheckPurpose = Literal[
    "verdict",  # the work itself
    "batch",  # several packets' work together. Each then gets a copy, as its verdict.
    "base",  # the files without the work
    "originals",  # the new source with the old tests
    "other_tests",  # changed tests that no check runs
    "suppressions",  # the work without its new `noqa` and the like
    "ignored_files",  # the work with or without files that git ignores
    "hidden",  # the work with the hidden tests
    "proof",  # the old source with the new tests
    "confirmation",  # either side of a proof, once more
    "wrong_code",  # the work with its new functions' bodies replaced
    "second_opinion",  # a second agent's tests
    "recheck",
    "revert",
    "land",
]


class SpecPin(Record, kw_only=True, frozen=True):
    """The exact text of a document, or of one section, that a prompt carried, and the packet's task in it."""

    spec: str
    section: str | None = None
    path: str
    version: str
    text_blob: str
    to_build: tuple[str, ...] = ()  # the sections that are its requirements
    to_prove: tuple[str, ...] = ()  # those of them that are new or changed
    rewritten: tuple[str, ...] = ()  # sections that a person changed or removed, whose tests it may change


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
    via: Literal["report", "block", "exit_code", "manual", "children", "second"]
    summary: Text = ""
    text_blob: str | None = None
    output_files: tuple[str, ...] = ()
    criteria_met: dict[Text, bool | None] = {}
    criteria_tests: dict[Text, tuple[Text, ...]] = {}  # the tests that it names for each criterion
    title: Text | None = None
    same_behaviour: bool = False
    changed_tests: Text | None = None  # why it changed or removed tests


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
    earlier_base_tree: str | None = None  # what it stood on before it conflicted
    undone: tuple[str, ...] = ()  # files in which settling that conflict took back other work
    ignored: tuple[str, ...] = ()  # the first of the ignored files that its agent made
    ignored_folder: str | None = None  # where all of those are kept


class CheckRan(RequestEvent, tag="check.ran", kw_only=True):
    """A check ran on `tree`. In a batch, each packet gets a copy of the shared run, with its own tree as `for_tree`."""

    tree: str
    purpose: CheckPurpose
    check: CheckRun
    for_tree: str | None = None


class SecondAttempted(RequestEvent, tag="second.attempted", kw_only=True):
    """The role `second` solved the packet by itself, from `base_tree`. `tree` is null if it left nothing to use."""

    agent: str
    runner: str
    base_tree: str
    tree: str | None = None
    diff_blob: str | None = None
    prompt_blob: str
    output_blob: str
    summary: Text = ""  # its own words, or why there is no tree
    interrupted: bool = False  # so it may be asked again
    duration_ms: int
    model: str | None = None
    usage: Usage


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
    verdict: RecordedVerdict | None = None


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


class CommitPicked(RequestEvent, tag="commit.picked", kw_only=True):
    """`commit` is the landed commit `original`, or its copy, as `land` checked it for `branch`, which moves next."""

    branch: str
    original: str
    commit: str
    tree: str


class PullRequestSeen(PacketEvent, tag="pull_request.seen", kw_only=True):
    """The packet's work is in this pull request, which is new or has changed.

    `commit` is what its merge left on the base. With the state `closed`, it was merged before this work reached it.
    `unanswered` counts the comments and failed CI jobs that the limit on rounds holds back.
    """

    branch: str
    url: str
    number: int
    state: ForgeState
    commit: str | None = None
    unanswered: int = 0
    approved_by: tuple[str, ...] = ()  # this and the next are the forge's word
    merged_by: str | None = None
    ejected: bool = False  # by a merge queue
