"""Which refs go, which are put in an archive, and which stay.

| Thing                                 | Of finished work | Of a packet that was named | Of any other |
| ------------------------------------- | ---------------- | -------------------------- | ------------ |
| a recorded tree                       | stays            | dropped, if no other's too | stays        |
| a packet's branch                     | dropped          | dropped                    | stays        |
| an agent's own branches and stash     | archived         | dropped                    | stays        |
| a commit shared on the git remote     | archived there   | dropped, if no other's too | stays        |

On the git remote, the ref of a landing that happened is archived. One that stops a landing is dropped only when its
run has stopped and the target has moved on, since a late push needs the target where it was.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from itertools import takewhile

from msgspec import Struct

from charter.events.catalog import trees_named
from charter.events.envelope import Event, PacketEvent, seconds_between, timestamp
from charter.events.errors import CharterError
from charter.events.ledger import RunEnded
from charter.events.requests import BranchPublished, LandingStarted, RequestPlanned, TreeRecorded, WorkspacePrepared
from charter.events.segments import START
from charter.git import kept
from charter.git.kept import Refs
from charter.git.remote_target import LANDINGS_REF, SHARED_ARCHIVE, SHARED_REF, RemoteTarget
from charter.git.repository import COMMITS_REF, Git
from charter.git.target import Target
from charter.git.worktrees import checkout_of, is_being_rebased
from charter.harness.context import Interrupted, Run
from charter.harness.worktree import SIDE_WORK_REF
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State

LONGEST_STALL = timedelta(days=30)  # after which a worker that never said goodbye is taken for dead
PACKETS_BETWEEN_LOOKS = 40
MAX_REMOTE_REFS = 100  # each push has the remote list them all


class History:
    """What the log says of each of the things that `gc` may find in git."""

    def __init__(self, packets: Iterable[PacketState], events: Iterable[Event]) -> None:
        self.packets = {each.id: each for each in packets}
        self.users: dict[str, set[str | None]] = defaultdict(set)  # the packets that name an object; None for a run
        self.trees: set[str] = set()
        self.branches: dict[str, str] = {}  # the packet of each
        self.requests: dict[str, str] = {}
        self.published: set[str] = set()  # commits
        self.landings: dict[str, LandingStarted] = {}  # by commit
        self.ended_runs: set[str] = set()
        for event in events:
            self._see(event)

    def _see(self, event: Event) -> None:
        for tree in trees_named(event):
            self.trees.add(tree)
            self.users[tree].add(event.packet if isinstance(event, PacketEvent) else None)
        match event:
            case RequestPlanned():
                self.requests[event.request] = event.packet
            case WorkspacePrepared(branch=str(branch)):
                self.branches[branch] = event.packet
            case TreeRecorded(commit=str(commit)):
                self.users[commit].add(event.packet)
            case BranchPublished():
                self.users[event.commit].add(event.packet)
                self.published.add(event.commit)
            case LandingStarted():
                self.landings[event.commit] = event
            case RunEnded():
                self.ended_runs.add(event.run)

    def is_finished(self, packet: str | None) -> bool:
        """Its work has landed, or had nothing to land. Work that was rejected after it landed is finished too."""
        found = self.packets.get(packet or "")
        if found is None or found.landing or found.published:
            return packet is None
        return found.phase == "DONE" or (found.phase == "CANCELLED" and found.commit is not None)


def read_history(ledger: Ledger) -> History:
    def query(state: State) -> tuple[list[PacketState], int]:
        return list(state.packets(Selection())), state.position.seq

    packets, last_seq = ledger.read(query)
    events = (event for command in ledger.log.segments.read(START) for event in command.events)
    return History(packets, takewhile(lambda event: event.seq <= last_seq, events))


class Sorting(Struct):
    """The refs of one repository."""

    drop: dict[str, str] = {}
    archive: dict[str, str] = {}
    stay: dict[str, str] = {}  # why, for each


def sort_local_refs(git: Git, history: History, named: Collection[str]) -> Sorting:
    found = Sorting()
    for name, commit in kept.refs_under(git, "refs/heads/charter").items():
        branch = name.removeprefix("refs/heads/")
        if (packet := history.branches.get(branch)) is None:
            continue
        if packet not in named and not history.is_finished(packet):
            found.stay[name] = _unlanded(history, packet)
        elif packet not in history.users.get(commit, ()):
            found.stay[name] = "it has a commit that Charter did not record"
        elif checkout_of(git, branch) or is_being_rebased(git, branch):
            found.stay[name] = "it is checked out"
        elif commit in history.published and packet not in named:  # a revert needs that very commit
            found.archive[name] = commit
        else:
            found.drop[name] = commit
    for name, commit in kept.refs_under(git, SIDE_WORK_REF).items():
        if packet := history.requests.get(name.removeprefix(f"{SIDE_WORK_REF}/").partition("/")[0]):
            _sort(found, name, commit, {packet}, history, named)
    _sort_shared(found, kept.refs_under(git, SHARED_REF), history, named)
    found.archive |= kept.refs_under(git, COMMITS_REF, LANDINGS_REF)
    found.archive.pop(kept.COMMIT_ARCHIVE, None)
    return found


def sort_remote_refs(
    refs: Refs, history: History, named: Collection[str], tip_of: Callable[[str], str | None]
) -> Sorting:
    """Refs that this ledger knows nothing of may be another's, and are left alone."""
    found = Sorting()
    _sort_shared(found, refs, history, named)
    for name, outcome in refs.items():
        if (intent := history.landings.get(name.removeprefix(f"{LANDINGS_REF}/"))) is None:
            continue
        is_stale = seconds_between(intent.happened_at, timestamp()) > LONGEST_STALL.total_seconds()
        has_stopped = intent.run in history.ended_runs or is_stale
        if history.packets[intent.packet].landing:
            found.stay[name] = f"{intent.packet} is landing"
        elif outcome == intent.commit:
            found.archive[name] = outcome
        elif has_stopped and tip_of(intent.target) != intent.old_commit:
            found.drop[name] = outcome
        else:
            found.stay[name] = f"it fences out {intent.run}, which may still live"
    return found


def trees_to_drop(git: Git, history: History, named: Collection[str]) -> list[str]:
    """A tree that no event names is not dropped: it may be another ledger's, or about to be recorded."""
    theirs = {tree for tree in history.trees if history.users[tree].issubset(named)}
    return sorted(theirs & kept.kept_trees(git)) if theirs else []


def _sort_shared(found: Sorting, refs: Refs, history: History, named: Collection[str]) -> None:
    for name, commit in refs.items():
        if name != SHARED_ARCHIVE and (users := history.users.get(name.removeprefix(f"{SHARED_REF}/"))):
            _sort(found, name, commit, users, history, named)


def _sort(
    found: Sorting, name: str, commit: str, users: Collection[str | None], history: History, named: Collection[str]
) -> None:
    others = [each for each in users if each not in named]
    if not others:
        found.drop[name] = commit
    elif any(map(history.is_finished, others)):  # that one needs it for good
        found.archive[name] = commit
    else:
        found.stay[name] = _unlanded(history, min(filter(None, others)))


def _unlanded(history: History, packet: str) -> str:
    found = history.packets[packet]
    return f"{packet} is {'out for review' if found.published else found.phase}, and its work has not landed"


def archive_refs(run: Run, target: Target | None) -> None:
    """A run does this now and then, so that its last packet costs no more than its first. It drops nothing."""
    try:
        kept.move_out_of_refs(run.git)
        if target and run.ledger.log.remote:
            _archive_on_remote(run, target)
    except Interrupted:
        raise
    except CharterError as error:  # such as another host doing the same. The work itself does not depend on it.
        run.observer.notice(f"Refs were not archived this time: {error.message}")


def _archive_on_remote(run: Run, target: Target) -> None:
    assert isinstance(target, RemoteTarget)
    if len(refs := target.charters_refs()) > MAX_REMOTE_REFS:
        sorting = sort_remote_refs(refs, read_history(run.ledger), (), lambda branch: run.target(branch).find_tip())
        target.tidy(drop={}, archive=sorting.archive)
