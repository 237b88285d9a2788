"""Every change that a ledger recorded, with what became of it. This reads the log itself, and no cache."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from charter.audit.entries import EventFilter, read_events
from charter.audit.release.report import Kind
from charter.events import packets as p
from charter.events import requests as r
from charter.events.envelope import Event
from charter.events.requests import CommitPicked
from charter.git.commits import trees_of
from charter.git.patches import TreePair
from charter.git.repository import Git
from charter.harness.workspace.repair import REPAIR_KEY
from charter.ledger.core import Ledger
from charter.signing.approval_rules import standing_approvals


class Recorded(Struct, kw_only=True, eq=False):
    """One change of one packet. It is `accepted` once the packet was DONE with it, or it landed."""

    packet: str
    request: str
    seq: int
    ts: str
    kind: Kind = "work"
    change: TreePair
    diff_blob: str | None = None
    verdict: p.Verdict | None = None
    target: str | None = None
    accepted: bool = False
    rejected: bool = False
    recheck_holds: bool | None = None

    @property
    def is_sound(self) -> bool:
        return self.accepted and not self.rejected and (self.verdict is None or self.verdict.verified)


class History:
    def __init__(self, events: Iterable[Event], git: Git) -> None:
        self.changes: defaultdict[str, list[Recorded]] = defaultdict(list)  # of each packet, oldest first
        self.made: dict[str, Recorded] = {}  # each commit that Charter made
        self.checks: defaultdict[tuple[str, str], list[r.CheckRun]] = defaultdict(list)  # by packet and tree
        self.targets: set[str] = set()
        self.added_by: dict[str, str] = {}
        self.revises: dict[str, str] = {}
        self.kept: set[str] = set()  # rejected packets whose commit a person left where it is
        self._repairs: defaultdict[str, list[str]] = defaultdict(list)  # the packets that merge each commit
        self.hidden_blobs: dict[str, str | None] = {}
        self._about_approvals: defaultdict[str, list[Event]] = defaultdict(list)
        self._known_by_commits: list[Recorded] = []
        for event in events:
            self._see(event)
        self._find_trees(git)

    @classmethod
    def read(cls, ledger: Ledger, git: Git, packets: Iterable[str] | None = None) -> "History":
        """Of these packets, or of all."""
        if packets is None:
            return cls((entry.event for entry in read_events(ledger)), git)
        asked = list(packets)
        known = sorted(ledger.read(lambda state: state.taken(asked)))
        return cls((entry.event for each in known for entry in read_events(ledger, EventFilter(packet=each))), git)

    def all_changes(self) -> list[Recorded]:
        return sorted((each for changes in self.changes.values() for each in changes), key=lambda each: each.seq)

    def approvals(self, packet: str) -> list[p.PacketApproved]:
        return [each for each in standing_approvals(self._about_approvals[packet]) if each.tree]

    def repairs_of(self, source: str) -> list[tuple[str, Recorded]]:
        """The work that merged this commit into a target, with each commit that Charter made of it."""
        packets = self._repairs.get(source, ())
        made = self.made.items() if packets else ()
        return [(commit, each) for commit, each in made if each.packet in packets and each.accepted]

    def _see(self, event: Event) -> None:
        if isinstance(event, p.PacketCreated):
            self._create(event)
        match event:
            case r.WorkspacePrepared(target=str(target)):
                self.targets.add(target)
            case p.PacketKept():
                self.kept.add(event.packet)
            case r.CheckRan() if event.purpose in ("verdict", "revert"):
                self.checks[event.packet, event.tree].append(event.check)
            case r.TreeRecorded():
                self._record(event)
            case r.LandingStarted():
                self._start_landing(event)
            case r.LandingFinished() if landed := self.made.get(event.commit):
                landed.accepted, landed.target = True, event.target
            case CommitPicked() if original := self.made.get(event.original):
                self.made[event.commit] = original
            case r.BranchPublished() if self.changes[event.packet]:
                self.made[event.commit] = self.changes[event.packet][-1]
            case p.ResultRecorded() if judged := self._latest(event.packet, event.verdict.tree):
                judged.verdict, judged.accepted = event.verdict, event.verdict.status == "done"
            case p.PacketRechecked() if judged := self._latest(event.packet, event.tree):
                judged.recheck_holds = event.holds
            case p.PhaseChanged(phase="CANCELLED"):
                for each in self.changes[event.packet]:
                    each.rejected = each.kind == "work"
            case p.PacketApproved():
                self._about_approvals[event.packet].append(event)
            case p.PacketCreated() | p.PacketEdited() if event.work.hidden_blob or event.packet in self.hidden_blobs:
                self._about_approvals[event.packet].append(event)
                self.hidden_blobs[event.packet] = event.work.hidden_blob

    def _create(self, event: p.PacketCreated) -> None:
        if event.person and event.person.email:
            self.added_by[event.packet] = event.person.email
        if event.revises:
            self.revises[event.packet] = event.revises
        if event.key and event.key.startswith(REPAIR_KEY) and event.depth == 0:
            self._repairs[event.key.split(":")[1]].append(event.packet)

    def _record(self, event: r.TreeRecorded) -> None:
        self.checks.pop((event.packet, event.tree), None)  # they run again
        if event.tree == event.base_tree:
            return
        change = TreePair(event.base_tree, event.tree)
        recorded = self._latest(event.packet, event.tree)
        if recorded is None or recorded.change != change:
            recorded = Recorded(
                packet=event.packet, request=event.request, seq=event.seq, ts=event.happened_at, change=change
            )
            self.changes[event.packet].append(recorded)
        recorded.request, recorded.diff_blob, recorded.rejected = event.request, event.diff_blob, False
        if event.commit:
            self.made[event.commit] = recorded

    def _start_landing(self, event: r.LandingStarted) -> None:
        recorded = self._latest(event.packet, event.verdict.tree) if event.verdict else None
        if recorded is None:
            recorded = Recorded(
                packet=event.packet,
                request=event.request,
                seq=event.seq,
                ts=event.happened_at,
                kind="revert" if event.revert else "work",
                change=TreePair(event.old_commit, event.commit),
            )
            self.changes[event.packet].append(recorded)
            self._known_by_commits.append(recorded)
        recorded.verdict, recorded.seq = event.verdict, event.seq
        self.made[event.commit] = recorded

    def _latest(self, packet: str, tree: str | None) -> Recorded | None:
        return next((each for each in reversed(self.changes[packet]) if each.change.after == tree), None)

    def _find_trees(self, git: Git) -> None:
        """The log knows a revert only by its commit, and the one before."""
        commits = [commit for each in self._known_by_commits for commit in each.change]
        trees = trees_of(git, commits) if commits else {}
        for each in self._known_by_commits:
            each.change = TreePair(*(trees.get(commit, commit) for commit in each.change))
