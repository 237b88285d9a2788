"""Events in the life of a packet."""

from typing import Literal

from charter.events.envelope import PacketEvent, Record, Text
from charter.events.work import PinnedSettings, Work

Phase = Literal["PENDING", "ACCEPTED", "EXECUTING", "VERIFYING", "FIXING", "DONE", "FAILED", "BLOCKED", "CANCELLED"]
Cause = Literal[
    "question",
    "permission",
    "deferred",
    "commands",
    "children",
    "landing",
    "environment",
    "unrecordable",
    "protected",
    "proof",
    "approvals",
    "secret",
    "disagreement",
]
RELEASED_BY_APPROVAL: tuple[Cause, ...] = ("protected", "proof", "approvals", "secret", "disagreement")
CheckedIn = Literal["clean_tree", "checkout", "beside_ignored_files"]
Proof = Literal["hidden_test", "independent_test", "given_test", "own_test", "none"]  # from strongest to weakest
SandboxMode = Literal["off", "auto", "strict"]


class Owner(Record, kw_only=True, frozen=True):
    """Who holds a claim: a run, whose life can be told, or a person or agent until `expires_at`."""

    name: str
    run: str | None = None
    host: str | None = None
    expires_at: str | None = None


class Source(Record, kw_only=True, frozen=True):
    """The record in another tool that a packet was imported from."""

    tool: str
    id: str
    scope: str | None = None


class Comment(Record, kw_only=True, frozen=True):
    """What a reviewer says of a line, of a file, or of the whole work. `text_blob` holds a long text whole.

    `line` counts in the file as the work left it, or with `removed`, as it was before. `quote` is that line's text.
    """

    text: Text
    file: str | None = None
    line: int | None = None
    removed: bool = False
    quote: Text | None = None
    author: str | None = None
    source: str | None = None  # which comment or CI job of a pull request it is
    text_blob: str | None = None


class SecondOpinion(Record, kw_only=True, frozen=True):
    """What a second agent's tests said of the work. With `mended`, the first agent changed it after it saw them."""

    outcome: Literal["agreed", "disagreed", "mended", "none"]
    reason: Text = ""  # why there is none
    tests: tuple[Text, ...] = ()  # those that it agreed or disagreed on
    tree: str | None = None  # the second agent's solution
    text_blob: str | None = None  # of a disagreement: the test, and what each solution did
    taken: Literal["first", "second", "note"] | None = None  # how a person settled a disagreement


class Requirement(Record, kw_only=True, frozen=True):
    """A part of the spec that a packet was to build, and the tests linked to it that passed."""

    ref: str  # as in `auth#lock-out`
    tests: tuple[Text, ...] = ()
    noticed: bool = False  # one of them fails without the packet's change


class RecordedVerdict(Record, kw_only=True, frozen=True):
    """What Charter concluded. A criterion that nothing confirmed is null in `criteria_met`."""

    status: Literal["done", "failed", "blocked"]
    summary: Text = ""
    text_blob: str | None = None
    verified: bool = False
    unverified_reason: Text | None = None
    manual: bool = False
    tree: str | None = None
    output_files: tuple[str, ...] = ()
    criteria_met: dict[Text, bool | None] = {}
    confirmed_by: dict[Text, Text] = {}
    outdated_specs: tuple[str, ...] = ()  # they changed while it ran, so it is built on their old version
    checked_in: CheckedIn | None = None  # null if no check ran
    sandbox: SandboxMode | None = None  # the one that the checks really ran in
    proof: Proof | None = None  # null unless it is done, and for work from before proofs
    proof_reason: Text | None = None
    proving_tests: tuple[Text, ...] = ()
    allowed_changes: tuple[str, ...] = ()  # the tests and their settings that `may_change` let it change
    held_files: tuple[str, ...] = ()  # what a person should read before approving it
    held_tests: tuple[Text, ...] = ()
    hidden_by_sandbox: bool | None = None  # whether its agent could not read the stored hidden tests
    denied: tuple[Text, ...] = ()  # the permissions that its agent was refused
    checked_tree: str | None = None  # in a batch: its last tree, on which the checks ran
    criteria_tests: dict[Text, tuple[Text, ...]] = {}  # those that its agent named, and that ran and passed
    exit_code_only: tuple[Text, ...] = ()  # the required test checks that reported no tests
    uncovered_files: tuple[str, ...] = ()  # changed source that no check covers
    title: Text | None = None  # the agent's, for a packet that has none
    same_behaviour: bool = False  # by its agent's word
    changed_tests: Text | None = None  # its agent's reason
    second_opinion: SecondOpinion | None = None
    requirements: tuple[Requirement, ...] = ()


class PacketCreated(PacketEvent, tag="packet.created", kw_only=True):
    """A packet entered the ledger. With `work_blob`, the texts in `work` are shortened and the blob has them whole."""

    phase: Phase
    invoked_by: str
    work: Work
    work_blob: str | None = None
    reason: Text = ""
    cause: Cause | None = None
    key: str | None = None
    source: Source | None = None
    created_at: str | None = None
    depth: int = 0
    split: bool = False
    revises: str | None = None  # the packet whose finished work it is to change
    comments: tuple[Comment, ...] = ()


class PacketEdited(PacketEvent, tag="packet.edited", kw_only=True):
    """The packet's work was replaced."""

    work: Work
    work_blob: str | None = None


class PacketClaimed(PacketEvent, tag="packet.claimed", kw_only=True):
    """An owner took the packet, or renewed its claim, under these settings."""

    owner: Owner
    policy: PinnedSettings


class PacketReleased(PacketEvent, tag="packet.released", kw_only=True):
    """The owner died while the packet was VERIFYING. It keeps its phase, and any run may take it."""

    reason: Text
    crashes: int


class PhaseChanged(PacketEvent, tag="packet.phase_changed", kw_only=True):
    """The packet moved to `phase`. A field that is left out keeps its value, except `cause`.

    `withdrawn` marks a packet that `spec plan` cancelled, since its spec needs no work any more.
    """

    phase: Phase
    reason: Text
    request: str | None = None
    cause: Cause | None = None
    fix_iteration: int | None = None
    crashes: int | None = None
    keep: bool | None = None
    asked: tuple[str, ...] = ()  # the topics on which it now goes back to its agent, which happens once for each
    withdrawn: bool = False
    answered_by: tuple[str, ...] = ()  # of a cancellation: its unfinished revisions, which may yet mend the work


class PacketRetried(PacketEvent, tag="packet.retried", kw_only=True):
    """A person asked for another try, or a run found that its runner was at fault. The last result no longer stands."""

    note: Text = ""
    note_blob: str | None = None
    checks_only: bool = False


class PacketRevised(PacketEvent, tag="packet.revised", kw_only=True):
    """`revision` is to change this packet's finished work. With `dropped`, it was cancelled and no longer is."""

    revision: str
    dropped: bool = False


class PacketKept(PacketEvent, tag="packet.kept", kw_only=True):
    """A person knowingly left this rejected packet's commit on the target."""

    reason: Text = ""


class PacketLost(PacketEvent, tag="packet.lost", kw_only=True):
    """Its target no longer has this packet's work, and a run could not put it back. With `found`, it has it again."""

    reason: Text = ""
    found: bool = False


class CommandsHeld(PacketEvent, tag="packet.commands_held", kw_only=True):
    """Exactly these commands now wait for a person's approval."""

    commands: tuple[str, ...]


class PacketApproved(PacketEvent, tag="packet.approved", kw_only=True):
    """A person released held commands or a tree, or signed off finished work.

    A signed approval is of the change from `base_tree` to `tree`. `key_owner` is the key's name, if it is known.
    """

    subject: Literal["commands", "tree", "work"]
    commands: tuple[str, ...] = ()
    tree: str | None = None
    reason: Text = ""
    statement: str | None = None
    signature: str | None = None
    base_tree: str | None = None
    key_owner: str | None = None
    second: bool = False  # `tree` is the second agent's, and takes the place of the first's


class ResultRecorded(PacketEvent, tag="result.recorded", kw_only=True):
    """The packet's result. An imported result has no request."""

    request: str | None = None
    verdict: RecordedVerdict


class PacketRechecked(PacketEvent, tag="packet.rechecked", kw_only=True):
    """The recorded checks ran again on the recorded tree."""

    request: str
    tree: str
    holds: bool
    reason: Text = ""


class SetupRan(PacketEvent, tag="setup.ran", kw_only=True):
    """The setup command has just ended in one of this packet's trees."""

    duration_ms: int
    passed: bool
