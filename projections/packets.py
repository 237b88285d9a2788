"""The fold from a packet's events to its state."""

from binascii import a2b_base64, b2a_base64
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from charter.events import packets as p
from charter.events import requests as r
from charter.events.envelope import PacketEvent
from charter.events.packets import Cause, Comment, Owner, Phase, RecordedVerdict, Source
from charter.events.requests import PullRequestSeen
from charter.events.work import NEEDS_NO_FILES, PinnedSettings, Work

Status = Literal["queued", "claimed", "running", "done", "failed", "blocked", "cancelled"]
LegacyStatus = Literal["pending", "accepted", "in_progress", "done", "failed", "blocked"]

STATUSES: dict[Phase, tuple[Status, LegacyStatus]] = {
    "PENDING": ("queued", "pending"),
    "ACCEPTED": ("claimed", "accepted"),
    "EXECUTING": ("running", "in_progress"),
    "VERIFYING": ("running", "in_progress"),
    "FIXING": ("running", "in_progress"),
    "DONE": ("done", "done"),
    "FAILED": ("failed", "failed"),
    "BLOCKED": ("blocked", "blocked"),
    "CANCELLED": ("cancelled", "failed"),
}
CLAIMED: tuple[Phase, ...] = ("ACCEPTED", "EXECUTING", "VERIFYING", "FIXING")
ACTIVE: tuple[Phase, ...] = ("PENDING", *CLAIMED)
_KEY_LENGTH = slice(10, 14)  # in an SSH signature, after "SSHSIG" and the version. The key follows.

# Half of all events, so they are ruled out first.
_OF_THE_REQUEST_ALONE = {
    r.WorkspacePrepared,
    r.RequestStarted,
    r.RequestReported,
    r.RequestExited,
    r.CheckRan,
    r.RequestClosed,
}


class Answer(NamedTuple):
    """What a person said to a packet, and the question that it had asked. Each is a short text, and any blob."""

    question: tuple[str, str | None]
    text: tuple[str, str | None]


class PacketState(Struct, array_like=True, omit_defaults=True, gc=False):
    id: str
    seq: int
    last_seq: int
    created_at: str
    updated_at: str
    invoked_by: str
    work: Work
    phase: Phase
    history: list[tuple[Phase, str, str]]  # phase, timestamp, reason
    cause: Cause | None = None
    work_blob: str | None = None
    key: str | None = None
    source: Source | None = None
    depth: int = 0  # how many agents' packets lie between this one and a person's
    split: bool = False  # the architect plans it, and its children do the work
    requests: tuple[str, ...] = ()
    worked: str | None = None  # the last request that recorded a tree
    owner: Owner | None = None
    policy: PinnedSettings | None = None
    verdict: RecordedVerdict | None = None
    verdict_request: str | None = None
    commit: str | None = None
    landing: r.LandingStarted | None = None
    published: str | None = None  # a branch that is out for review, and not yet on the target
    fix_iteration: int = 0
    crashes: int = 0
    keep: bool = False  # the next attempt goes on from the edits of `worked`
    notes: tuple[Answer, ...] = ()
    held: tuple[str, ...] = ()
    distrusted: bool = False  # it has had commands held, so an edit's new commands are held too
    approved_commands: tuple[str, ...] = ()
    approved_tree: str | None = None
    approved_base: str | None = None  # the tree that the approved change starts from
    lacks_signatures: bool = False  # an approval rule applies to its last tree, and is not met
    signed_off_by: str | None = None
    recheck_holds: bool | None = None
    left_edits: bool = False  # it changed a user's checkout, and that work has not been accepted
    only_checks_left: bool = False  # it was interrupted after its agent had finished
    divided: bool = False  # the architect has added its children
    awaited_children: bool = False  # its last phase was the wait for them
    conflicted: bool = False  # the last recorded tree has merge conflicts
    sent_back_for_conflict: bool = False  # that is why it last became FIXING
    asked: tuple[str, ...] = ()  # the topics on which it has been sent back once
    second: r.SecondAttempted | None = None
    settled_opinion: p.SecondOpinion | None = None  # a disagreement on which a person has decided
    takes_second: bool = False  # they took the second agent's work, which has yet to be recorded as the packet's
    ignored: tuple[str, ...] = ()  # the first of the ignored files that its agents made
    ignored_folder: str | None = None
    withdrawn: bool = False  # `spec plan` cancelled it, and no person did
    cancelled_seq: int = 0  # the event that last cancelled it
    went_on_seq: int = 0  # a retry that left it in its phase: it goes on without the children cancelled before
    added_by: str | None = None  # the person's address, by their own word
    revises: str | None = None
    comments: tuple[Comment, ...] = ()
    revisions: tuple[str, ...] = ()  # all that were asked for, oldest first
    dropped_revisions: tuple[str, ...] = ()  # those of them that are cancelled
    rejection: str | None = None  # the reason that it was last cancelled with when DONE, until it is DONE again
    reverted: bool = False  # the target no longer has `commit`
    pull_request: PullRequestSeen | None = None  # the latest
    landed_on: str | None = None  # the branch that took `commit`, which for published work may not be its own target
    kept: bool = False  # it is rejected, and a person left `commit` on the target
    free_conflicts: int = 0  # how often it was sent back for a conflict, with no attempt spent
    commit_seq: int = 0  # the event that first named `commit`
    answers: tuple[str, ...] = ()  # its standing revisions, less those that were finished before it was rejected
    taken: bool = False  # `land` has brought it to a branch
    lost: str | None = None  # why its target no longer has its work
    given_up: bool = False  # a person has signed it off since, so that work is no longer looked for
    # These two come from other packets, so `State` fills them in and the fold does not.
    cancelled_children: tuple[str, ...] = ()  # those that it still waits for
    stranded_children: tuple[str, ...] = ()  # its unfinished children that are after one of those

    @property
    def request(self) -> str | None:
        return self.requests[-1] if self.requests else None

    @property
    def reason(self) -> str:
        return self.history[-1][2]

    @property
    def verified(self) -> bool:
        return self.phase == "DONE" and self.verdict is not None and self.verdict.verified

    @property
    def wants_second(self) -> bool:
        is_asked = (
            self.policy and self.policy.second_opinion if self.work.second_opinion is None else self.work.second_opinion
        )
        return bool(is_asked) and not self.split and self.work.expected_output.type not in NEEDS_NO_FILES

    @property
    def settled(self) -> bool:
        """DONE and landed, which is what dependants wait for."""
        return self.phase == "DONE" and self.published is None

    @property
    def has_landed(self) -> bool:
        """It has a commit that is not just out for review. That may have been reverted since."""
        return self.commit is not None and self.published is None

    @property
    def is_on_target(self) -> bool:
        return self.has_landed and not self.reverted

    @property
    def merge_commit(self) -> str | None:
        """With which a forge merged its work. It may be a squash, and edited too."""
        return self.pull_request.commit if self.pull_request and self.pull_request.state == "merged" else None

    @property
    def rejected_on_target(self) -> bool:
        """Its work was rejected after it landed, and has not been reverted, revised or knowingly kept."""
        return self.phase == "CANCELLED" and self.is_on_target and not self.answers and not self.kept

    @property
    def to_look_at(self) -> bool:
        """An agent's work ended DONE but unverified, and no person has decided on it."""
        if self.phase != "DONE" or self.verdict is None or self.verdict.verified:
            return False
        is_by_an_agent = self.verdict_request is not None and not self.verdict.manual
        return is_by_an_agent and not (self.signed_off_by or self.taken or self.answers)

    @property
    def needs_person(self) -> bool:
        if self.phase == "DONE":
            return self.recheck_holds is False or self.published is not None or self.lost is not None or self.to_look_at
        if self.phase == "CANCELLED":
            return self.rejected_on_target or self.landing is not None  # a revert is under way, or was cut short
        if self.phase == "BLOCKED":
            return self.cause != "children" or bool(self.cancelled_children)
        return self.phase == "FAILED"

    def goes_on_without(self, child: "PacketState") -> bool:
        return child.phase == "CANCELLED" and child.cancelled_seq < self.went_on_seq


def new_packet(event: p.PacketCreated) -> PacketState:
    at = event.created_at or event.clock_at or event.ts
    return PacketState(
        event.packet,
        event.seq,
        event.seq,
        at,
        event.clock_at or event.ts,
        event.invoked_by,
        event.work,
        event.phase,
        [(event.phase, at, event.reason or "created")],
        event.cause,
        event.work_blob,
        event.key,
        event.source,
        event.depth,
        event.split,
        added_by=event.person.email if event.person else None,
        cancelled_seq=event.seq if event.phase == "CANCELLED" else 0,
        revises=event.revises,
        comments=event.comments,
    )


def evolve_packet(packet: PacketState, event: PacketEvent) -> None:
    """The events of every attempt come first, and avoid `match`, which is slow on structs."""
    packet.last_seq = event.seq
    packet.updated_at = event.clock_at or event.ts
    if type(event) in _OF_THE_REQUEST_ALONE:
        return
    if type(event) is p.PhaseChanged:
        _change_phase(packet, event)
    elif type(event) is r.RequestPlanned:
        packet.requests += (event.request,)
    elif type(event) is p.PacketClaimed:
        packet.owner, packet.policy = event.owner, event.policy
    elif type(event) is r.TreeRecorded:
        # A cancelled attempt's edits may be recorded after those of the attempt that replaced it.
        packet.worked = max(event.request, packet.worked or event.request, key=packet.requests.index)
        packet.takes_second = False
        if event.ignored:
            packet.ignored = tuple(dict.fromkeys(packet.ignored + event.ignored))
            packet.ignored_folder = event.ignored_folder
        packet.left_edits = event.base_commit is None and event.files_changed > 0
        packet.conflicted, packet.lacks_signatures = bool(event.conflicts), False
    elif type(event) is p.ResultRecorded:
        packet.verdict, packet.verdict_request, packet.recheck_holds = event.verdict, event.request, None
    elif type(event) is r.LandingStarted:
        packet.landing = event
    elif type(event) is r.LandingFinished:
        packet.landing = packet.published = None
        packet.reverted = event.revert
        if not event.revert:
            if packet.commit != event.commit:
                packet.commit_seq = event.seq
            packet.commit, packet.landed_on = event.commit, event.target
    else:
        _follow_rarer_event(packet, event)


def _follow_rarer_event(packet: PacketState, event: PacketEvent) -> None:
    match event:
        case p.PacketReleased():
            packet.owner, packet.crashes = None, event.crashes
        case r.ApprovalsCounted():
            packet.lacks_signatures = any(len(each.approvers) < each.count for each in event.tallies)
        case r.LandingAbandoned():
            packet.landing = None
            packet.reverted |= event.already_reverted
        case r.BranchPublished():
            packet.published, packet.commit, packet.commit_seq = event.branch, event.commit, event.seq
        case PullRequestSeen():
            packet.pull_request = event
        case p.PacketEdited():
            packet.work, packet.work_blob, packet.only_checks_left = event.work, event.work_blob, False
            _forget_second(packet)
        case r.SecondAttempted(interrupted=False):
            packet.second = event
        case p.PacketRetried():
            _note_retry(packet, event)
            packet.verdict = packet.verdict_request = packet.signed_off_by = packet.recheck_holds = None
            packet.published = packet.commit = packet.pull_request = packet.lost = None
            packet.reverted = packet.kept = packet.taken = packet.given_up = False
            packet.went_on_seq = event.seq
        case p.PacketRevised():
            _note_revision(packet, event)
        case p.PacketKept():
            packet.kept = True
        case r.CommitPicked():
            packet.taken = True
        case p.PacketLost():
            packet.lost = None if event.found else event.reason
        case p.CommandsHeld():
            packet.held, packet.distrusted = event.commands, True
        case p.PacketApproved(subject="commands"):
            packet.held, packet.approved_commands = (), packet.approved_commands + event.commands
        case p.PacketApproved(subject="tree"):
            packet.approved_tree, packet.takes_second = None if event.second else event.tree, event.second
            packet.approved_base = event.base_tree
            _settle_disagreement(packet, "second" if event.second else "first")
        case p.PacketApproved(subject="work"):
            packet.signed_off_by = approver(event)
            packet.given_up, packet.lost = packet.given_up or packet.lost is not None, None
        case p.PacketRechecked():
            packet.recheck_holds = event.holds


def _note_retry(packet: PacketState, event: p.PacketRetried) -> None:
    if event.note:
        asked = packet.verdict if packet.cause == "question" else None
        packet.notes += (
            Answer((asked.summary, asked.text_blob) if asked else ("", None), (event.note, event.note_blob)),
        )
        _settle_disagreement(packet, "note")
    elif not event.checks_only:
        _forget_second(packet)


def _settle_disagreement(packet: PacketState, taken: Literal["first", "second", "note"]) -> None:
    if packet.cause == "disagreement" and packet.verdict and (opinion := packet.verdict.second_opinion):
        packet.settled_opinion = replace(opinion, taken=taken)


def _forget_second(packet: PacketState) -> None:
    packet.second = packet.settled_opinion = None
    packet.asked = tuple(topic for topic in packet.asked if topic != "disagreement")


def _note_revision(packet: PacketState, event: p.PacketRevised) -> None:
    if event.revision not in packet.revisions:
        packet.revisions += (event.revision,)
    others = tuple(each for each in packet.dropped_revisions if each != event.revision)
    packet.dropped_revisions = (*others, event.revision) if event.dropped else others
    others = tuple(each for each in packet.answers if each != event.revision)
    packet.answers = others if event.dropped else (*others, event.revision)


def _change_phase(packet: PacketState, event: p.PhaseChanged) -> None:
    if event.phase != "ACCEPTED":
        was_cut_short = event.keep is True and packet.phase == "VERIFYING" and event.phase == "PENDING"
        packet.only_checks_left = was_cut_short and not packet.conflicted
    if event.phase == "FIXING":
        packet.sent_back_for_conflict = packet.conflicted
        if packet.conflicted and event.fix_iteration == packet.fix_iteration:
            packet.free_conflicts += 1
    if packet.phase == "CANCELLED":  # not sooner, since rejected work may be kept or revised, and then taken
        packet.approved_tree = packet.approved_base = None
    if event.phase == "CANCELLED":
        packet.cancelled_seq, packet.answers = event.seq, event.answered_by
        packet.reverted |= packet.lost is not None
        if packet.phase == "DONE":
            packet.rejection = event.reason
    elif event.phase == "DONE":
        packet.rejection = None
    packet.withdrawn = event.withdrawn
    packet.went_on_seq = 0
    packet.awaited_children = packet.cause == "children"
    packet.divided |= event.cause == "children"
    packet.left_edits &= event.phase != "DONE"
    packet.phase, packet.cause = event.phase, event.cause
    packet.history.append((event.phase, event.clock_at or event.ts, event.reason))
    if event.phase not in CLAIMED:
        packet.owner = None
    if event.fix_iteration is not None:
        packet.fix_iteration = event.fix_iteration
    if event.crashes is not None:
        packet.crashes = event.crashes
    if event.asked:
        packet.asked += event.asked
    if event.keep is not None:
        packet.keep = event.keep


def approver(approved: p.PacketApproved) -> str:
    """A signed approval belongs to its key, whatever name was at the keyboard."""
    return signer_of(approved.key_owner, approved.signature) if approved.signature else approved.declared_by


def signer_of(owner: str | None, signature: str) -> str:
    key = f"the key {key_of(signature)}"
    return f"{owner}, with {key}" if owner else key


def key_of(signature: str) -> str:
    """The fingerprint of the key that a signature names. `verify` checks that this key made it."""
    try:
        data = a2b_base64(signature.split("-----")[2])
    except (IndexError, ValueError):
        return "unknown"
    return fingerprint(data[_KEY_LENGTH.stop :][: int.from_bytes(data[_KEY_LENGTH])])


def fingerprint(public_key: bytes) -> str:
    """As `ssh-keygen -l` prints it."""
    return "SHA256:" + b2a_base64(sha256(public_key).digest(), newline=False).decode().rstrip("=")
