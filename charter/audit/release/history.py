"""Every change that a ledger recorded, with what became of it."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from charter.audit.entries import read_events
from charter.audit.release.report import Kind, Landing
from charter.events import ledger as lg
from charter.events import packets as p
from charter.events import requests as r
from charter.events.envelope import Event
from charter.git.commits import trees_of
from charter.git.patches import TreePair
from charter.git.repository import Git
from charter.harness.worktree import REPAIR_KEY
from charter.ledger.core import Ledger
from charter.projections.state import State


class Recorded(Struct, kw_only=True, eq=False):
    """One change of one packet. It is `accepted` once the packet was DONE with it, or it landed."""

    packet: str
    request: str
    seq: int
    ts: str
    kind: Kind = "work"
    change: TreePair
    diff_blob: str | None = None
    verdict: p.RecordedVerdict | None = None
    target: str | None = None
    accepted: bool = False
    rejected: bool = False
    recheck_holds: bool | None = None
    judged_seq: int = 0  # what happened to the packet after this had no part in the change
    landing: Landing | None = None
    pull_request: r.PullRequestSeen | None = None

    @property
    def is_sound(self) -> bool:
        return self.accepted and not self.rejected and (self.verdict is None or self.verdict.verified)


class ChangeHistory:
    def __init__(self, events: Iterable[Event], git: Git) -> None:
        self.changes: defaultdict[str, list[Recorded]] = defaultdict(list)  # of each packet, oldest first
        self.made: dict[str, Recorded] = {}  # each commit that Charter made
        self.checks: defaultdict[tuple[str, str], list[r.CheckRun]] = defaultdict(list)  # by packet and tree
        self.land_checks: defaultdict[str, list[r.CheckRun]] = defaultdict(list)  # by the tree of a branch's new tip
        self.targets: set[str] = set()
        self.landings: dict[str, Landing] = {}  # by commit, as are the next two
        self.merges: dict[str, r.PullRequestSeen] = {}
        self.approvals: defaultdict[str, list[lg.CommitApproved]] = defaultdict(list)
        self.verdicts: defaultdict[str, list[lg.ChangeChecked]] = defaultdict(list)  # by tree
        self._started_by: dict[str | None, str] = {}  # the person of each run
        self._run_of: dict[str, str | None] = {}  # the run that lands each commit
        self._repairs: defaultdict[str, list[str]] = defaultdict(list)  # the packets that merge each commit
        self._known_by_commits: list[Recorded] = []
        for event in events:
            self._see(event)
        self._find_trees(git)

    @classmethod
    def read(cls, ledger: Ledger, git: Git, packets: Iterable[str] | None = None) -> "ChangeHistory":
        """Of these packets, or of all."""
        if packets is None:
            return cls((entry.event for entry in read_events(ledger)), git)
        asked = list(packets)

        def places(state: State) -> list[int]:
            own = (place for each in state.taken(asked) for place in state.places(each))
            return sorted([*state.other_places("run.started"), *own])

        return cls(ledger.log.segments.events_at(ledger.read(places)), git)

    def all_changes(self) -> list[Recorded]:
        return sorted((each for changes in self.changes.values() for each in changes), key=lambda each: each.seq)

    def repairs_of(self, source: str) -> list[tuple[str, Recorded]]:
        """The work that merged this commit into a target, with each commit that Charter made of it."""
        packets = self._repairs.get(source, ())
        made = self.made.items() if packets else ()
        return [(commit, each) for commit, each in made if each.packet in packets and each.accepted]

    def _see(self, event: Event) -> None:
        match event:
            case p.PacketCreated(key=str(key), depth=0) if key.startswith(REPAIR_KEY):
                self._repairs[key.split(":")[1]].append(event.packet)
            case r.WorkspacePrepared(target=str(target)):
                self.targets.add(target)
            case r.CheckRan() if event.purpose in ("verdict", "revert"):
                self.checks[event.packet, event.tree].append(event.check)
            case r.CheckRan(purpose="land"):
                self.land_checks[event.tree].append(event.check)
            case r.TreeRecorded():
                self._record(event)
            case r.LandingStarted():
                self._start_landing(event)
            case r.LandingFinished() if landed := self.made.get(event.commit):
                by = self._started_by.get(self._run_of.get(event.commit))
                landed.accepted, landed.target = True, event.target
                landed.landing = Landing(ts=event.happened_at, by=by or event.declared_by, branch=event.target)
                self.landings[event.commit] = landed.landing
            case r.CommitPicked() if original := self.made.get(event.original):
                self.made[event.commit] = original
                self.landings[event.commit] = Landing(ts=event.happened_at, by=event.declared_by, branch=event.branch)
            case r.BranchPublished() if self.changes[event.packet]:
                self.made[event.commit] = self.changes[event.packet][-1]
            case r.PullRequestSeen() if self.changes[event.packet]:
                self.changes[event.packet][-1].pull_request = event
                if event.state == "merged" and event.commit:
                    self.merges[event.commit] = event
            case p.ResultRecorded() if judged := self._latest(event.packet, event.verdict.tree):
                judged.verdict, judged.accepted = event.verdict, event.verdict.status == "done"
                judged.judged_seq = event.seq
            case p.PacketRechecked() if judged := self._latest(event.packet, event.tree):
                judged.recheck_holds = event.holds
            case p.PhaseChanged(phase="CANCELLED"):
                for each in self.changes[event.packet]:
                    each.rejected = each.kind == "work"
            case lg.RunStarted():
                self._started_by[event.run] = event.declared_by
            case lg.CommitApproved():
                self.approvals[event.commit].append(event)
            case lg.ChangeChecked():
                self.verdicts[event.tree].append(event)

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
        recorded.judged_seq = event.seq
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
        recorded.verdict, recorded.seq, recorded.judged_seq = event.verdict, event.seq, event.seq
        self._run_of[event.commit] = event.run
        self.made[event.commit] = recorded

    def _latest(self, packet: str, tree: str | None) -> Recorded | None:
        return next((each for each in reversed(self.changes[packet]) if each.change.after == tree), None)

    def _find_trees(self, git: Git) -> None:
        """The log knows a revert only by its commit, and the one before."""
        commits = [commit for each in self._known_by_commits for commit in each.change]
        trees = trees_of(git, commits) if commits else {}
        for each in self._known_by_commits:
            each.change = TreePair(*(trees.get(commit, commit) for commit in each.change))
