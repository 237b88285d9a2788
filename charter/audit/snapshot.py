"""Several questions about one moment of the ledger, as a page of the board asks them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from charter.audit.stories import Spending, spending_of
from charter.diffs import FileDiff, stored_files
from charter.events import packets as p
from charter.events.blobs import is_blob_name
from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import Phase
from charter.events.requests import CheckRun, CommitPicked, LandingFinished
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment, position_at
from charter.location import CONFIG_NAME, live_folder
from charter.packets.queries import phases_named
from charter.packets.views import Packet, Request, packet_view, request_view
from charter.projections.requests import last_runs
from charter.projections.state import Order, Selection, State
from charter.rules import steering
from charter.rules.ids import packet_named, request_named, resolve
from charter.rules.threads import has_work

T = TypeVar("T")
Attention = Literal["held", "protected"]

_APPROVED = {"commands": "approved its commands", "tree": "approved the held change", "work": "signed it off"}


class PacketFilter(Struct, kw_only=True, frozen=True):
    """Which packets. `status` has phases or statuses, `open` is what `work` lists, and `linked` is after another.

    `search` looks for one phrase, and `words` for all of several in any order.
    """

    status: Sequence[str] = ()
    open: bool = False
    needs_person: bool = False
    linked: bool = False
    agent: str | None = None
    priority: str | None = None
    label: str | None = None
    search: str | None = None
    words: Sequence[str] = ()
    ready: bool = False


EVERY_PACKET = PacketFilter()


class Approvable(Struct):
    subject: Literal["commands", "tree", "work"]
    commands: tuple[str, ...]
    tree: str | None


class Offers(Struct, kw_only=True):
    """What a person may do to a packet. `keep` and `checks_only` are ways to retry, and `revert` a way to cancel."""

    approve: Approvable | None
    retry: bool
    keep: bool
    checks_only: bool
    cancel: bool
    revert: bool
    revise: bool = False


class Traces(Struct, kw_only=True):
    """What a request has left so far. Its texts can be huge, so they are named by their blobs."""

    agent_is_running: bool
    output_blob: str | None
    diff_blob: str | None
    files_changed: int | None
    with_originals: list[CheckRun]
    agent_ms: int | None = None  # how long its agent ran, without the checks and any waiting
    runs_elsewhere: bool = False  # its agent is on another host, so `output_so_far` has nothing


class ChangedFile(Struct):
    """`held` is what a person should read before approving, and `protected` is what judges the work."""

    part: FileDiff
    attention: Attention | None


class Decision(Struct):
    """`by` did `what`, as in "signed it off". `why` is their reason or note."""

    by: str
    what: str
    why: str
    at: str


class Snapshot:
    """The ledger at one moment, valid only inside `read`. An id may be any unique prefix."""

    def __init__(self, ledger: Ledger, state: State) -> None:
        self._ledger = ledger
        self._state = state

    @property
    def seq(self) -> int:
        """The last event that it includes."""
        return self._state.position.seq

    @property
    def ts(self) -> str:
        """The time of that event."""
        return self._state.position.ts

    @property
    def ledger_id(self) -> str:
        """The id that every copy of this ledger has."""
        return self._state.ledger().id

    def packets(
        self, wanted: PacketFilter = EVERY_PACKET, order: Order = "queue", limit: int = 0, offset: int = 0
    ) -> list[Packet]:
        """`order` is queue, created, updated or attention. A `limit` of 0 gives all."""
        found = self._state.packets(_selection(wanted), order, limit, offset)
        return [packet_view(self._ledger, self._state, packet) for packet in found]

    def oldest_first(self, packets: Sequence[Packet]) -> list[Packet]:
        """In the log's order, which also holds among packets that were added at one instant."""
        return sorted(packets, key=lambda packet: self._state.packet(packet.id).seq)

    def count(self, wanted: PacketFilter = EVERY_PACKET) -> int:
        """How many packets match."""
        return self._state.count(_selection(wanted))

    def phase_counts(self, wanted: PacketFilter = EVERY_PACKET) -> dict[Phase, int]:
        """How many match in each phase that has any."""
        return self._state.phase_counts(_selection(wanted))

    def agents(self) -> list[str]:
        """Every role that some packet names."""
        return self._state.agents()

    def moments(self, about: int) -> list[int]:
        """The seq at which each command ended, oldest first. Of a long history, about this many, spread over it."""
        stride = self.seq // about + 1
        while len(found := self._command_ends(stride)) < about // 2 and stride > 1:  # large commands took up the room
            stride = max(1, stride * len(found) // about)
        return found

    def _command_ends(self, stride: int) -> list[int]:
        ends, end = [], self._state.position
        while end.seq:
            ends.append(end.seq)
            end = position_at(self._ledger.log.segments, max(0, end.seq - stride), end)
        return sorted({1, *ends})

    def full_id(self, any_id: str) -> str:
        """The whole id of a packet or request."""
        return resolve(self._state, any_id)

    def ids_starting(self, prefix: str, limit: int) -> list[str]:
        """The ids of packets or requests that start so."""
        return self._state.ids_starting(prefix, limit)

    def packet(self, packet_id: str) -> Packet:
        """One packet."""
        return packet_view(self._ledger, self._state, packet_named(self._state, packet_id))

    def request(self, request_id: str) -> Request:
        """One request, without its prompt and output."""
        return request_view(self._ledger, request_named(self._state, request_id))

    def dependants(self, packet_id: str, limit: int) -> list[str]:
        """The packets that are after this one."""
        return [each.id for each in self._state.dependants(packet_named(self._state, packet_id).id, limit)]

    def children(self, packet_id: str) -> list[str]:
        """The packets that have this one as their parent."""
        return self._state.children(packet_named(self._state, packet_id).id)

    def last_worked(self, packet_id: str) -> str | None:
        """The request whose changes `diff` gives for this packet."""
        return packet_named(self._state, packet_id).worked

    def spending(self, packet_id: str) -> Spending:
        """The tokens and cost of its agents and reviewers."""
        return spending_of(self._events(packet_id))

    def taken_to(self, packet_id: str) -> list[str]:
        """The branches that `land` has brought it to."""
        return list(dict.fromkeys(each.branch for each in self._events(packet_id) if isinstance(each, CommitPicked)))

    def decisions(self, packet_id: str) -> list[Decision]:
        """Who approved, answered, retried, rejected or took it, and why. The oldest comes first."""
        return list(_decisions(self._ledger, self._events(packet_id)))

    def _events(self, packet_id: str) -> Iterable[Event]:
        return self._state.events_of(packet_named(self._state, packet_id).id)

    def offers(self, packet_id: str) -> Offers:
        """Which of approve, retry, cancel and revise the rules would accept."""
        state = self._state
        packet = packet_named(state, packet_id)

        def retries(*, keep: bool = False, checks_only: bool = False) -> bool:
            return bool(_tried(lambda: steering.retry(packet, "", None, keep=keep, checks_only=checks_only)))

        approval = _tried(lambda: steering.approval(state, packet, ""))
        return Offers(
            approve=Approvable(approval.subject, approval.commands, approval.tree) if approval else None,
            retry=retries(),
            keep=retries(keep=True),
            checks_only=retries(checks_only=True),
            cancel=bool(_tried(lambda: steering.cancel(state, packet, ""))),
            revert=packet.settled and packet.commit is not None,
            revise=has_work(packet) and not packet.landing,
        )

    def traces(self, request_id: str) -> Traces:
        """The blobs of its output and diff, and its checks with the original protected files."""
        request = request_named(self._state, request_id)
        is_running = request.status == "running" and not request.exited
        is_here = not self._ledger.log.remote or live_folder(self._ledger.location, request.id).exists()
        return Traces(
            agent_is_running=is_running,
            output_blob=request.exited.output_blob if request.exited else None,
            diff_blob=request.recorded.diff_blob if request.recorded else None,
            files_changed=request.recorded.files_changed if request.recorded else None,
            with_originals=last_runs(request.originals),
            agent_ms=request.exited.duration_ms if request.exited else None,
            runs_elsewhere=is_running and not is_here,
        )

    def changed_files(self, request_id: str) -> list[ChangedFile]:
        """The files in its diff: the held ones, then the protected ones, then the rest."""
        request = request_named(self._state, request_id)
        if not (blob := request.recorded and self._ledger.log.blobs.find(request.recorded.diff_blob)):
            return []
        packet = self._state.packet(request.packet)
        held = set(packet.verdict.held_files if packet.verdict and packet.verdict_request == request.id else ())
        patterns = packet.policy.protected if packet.policy else ()
        files = [ChangedFile(part, _attention(part, held, patterns)) for part in stored_files(blob)]
        return sorted(files, key=lambda file: (file.attention != "held", file.attention != "protected"))

    def output_so_far(self, request_id: str, limit_bytes: int) -> str:
        """The end of what a running agent has printed."""
        folder = live_folder(self._ledger.location, request_named(self._state, request_id).id)
        try:
            with (folder / "output").open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - limit_bytes))
                return file.read(limit_bytes).decode(errors="replace")
        except FileNotFoundError:  # it has not started, or it runs on another machine
            return ""


def read(ledger: Ledger, query: Callable[[Snapshot], T], *, at: Moment | None = None) -> T:
    """Call `query` with a Snapshot, so that all its answers agree, and return its result. It may be called twice."""
    return ledger.read(lambda state: query(Snapshot(ledger, state)), at)


def blob_path(ledger: Ledger, name: str) -> Path | None:
    """The file that holds a blob, or None if there is none, as after `redact`."""
    return ledger.log.blobs.find(name) if is_blob_name(name) else None


def _decisions(ledger: Ledger, events: Iterable[Event]) -> Iterator[Decision]:
    last: p.PhaseChanged | None = None
    for event in events:
        what, why = "", ""
        match event:
            case p.PacketApproved():
                what = "took the second agent's work" if event.second else _APPROVED[event.subject]
                what, why = what + (", with a signature" if event.signature else ""), event.reason
            case p.PacketRetried():
                why = ledger.text(event.note_blob) if event.note_blob else event.note
                is_answer = why and last and last.cause in ("question", "disagreement")
                what = "had its checks run again" if event.checks_only else "answered" if is_answer else "retried it"
            case p.PhaseChanged(phase="CANCELLED"):
                what = "rejected it" if event.reason.startswith("rejected") else "cancelled it"
                why = re.sub(r"^(rejected|cancelled)(: |$)", "", event.reason)
            case p.PacketKept():
                what, why = "left its commit on the target", event.reason
            case p.PacketEdited():
                what = "edited it"
            case p.PacketRevised(dropped=False):
                what = f"asked for changes, as {event.revision}"
            case LandingFinished(revert=True):
                what = f"reverted it on {event.target}, as {event.commit[:12]}"
            case CommitPicked():
                what = f"took it to {event.branch}"
        if isinstance(event, p.PhaseChanged):
            last = event
        if what:
            yield Decision(event.declared_by, what, why, event.happened_at)


def _attention(part: FileDiff, held: set[str], patterns: Sequence[str]) -> Attention | None:
    """This goes by names alone. A new test is not protected, since it judged nothing before."""
    from charter.judge.files import roles

    old_path = part.old_path or part.path
    if part.path in held or old_path in held:
        return "held"
    is_settings = old_path == CONFIG_NAME or roles.is_test_settings(old_path)
    is_judge = roles.is_test_file(old_path) or roles.last_match(old_path, patterns)
    return "protected" if is_settings or (is_judge and part.change != "added") else None


def _selection(wanted: PacketFilter) -> Selection:
    fields = asdict(wanted)
    return Selection(phases=tuple(dict.fromkeys(phases_named(fields.pop("status")))), **fields)


def _tried(rule: Callable[[], T]) -> T | None:
    """The rules are pure, so trying one changes nothing."""
    try:
        return rule()
    except CharterError:
        return None
