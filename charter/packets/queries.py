"""Reading packets and requests. Nothing here writes, and `at` shows each as it was at a seq or time."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice

from msgspec import Struct

from charter.diffs import files_in
from charter.events.errors import CharterError, NothingReady
from charter.events.packets import Phase
from charter.ledger.core import Ledger
from charter.ledger.inputs import choose
from charter.ledger.moments import Moment, parse_time
from charter.packets.views import Packet, Page, Request, RequestInFull, packet_view, request_in_full, request_view
from charter.projections.packets import STATUSES
from charter.projections.state import Order, Selection, State
from charter.rules.ids import packet_named, request_named, resolve

_PREFIX = "[0-9a-f]{12,64}"


class StoredText(Struct):
    blob: str
    text: str


def queue(
    ledger: Ledger,
    *,
    agent: str | None = None,
    label: str | None = None,
    limit: int = 0,
    offset: int = 0,
    at: Moment | None = None,
) -> Page[Packet]:
    """Unclaimed queued packets, by priority and then age."""
    return _page(ledger, Selection(phases=("PENDING",), agent=agent, label=label), "queue", limit, offset, at)


def next_packet(
    ledger: Ledger, *, agent: str | None = None, label: str | None = None, at: Moment | None = None
) -> Packet:
    """The first ready packet. Raises NothingReady if there is none."""
    return ledger.read(lambda state: packet_view(ledger, state, state.packet(first_ready(state, agent, label))), at)


def first_ready(state: State, agent: str | None = None, label: str | None = None) -> str:
    if found := state.packet_ids(Selection(ready=True, agent=agent, label=label), limit=1):
        return found[0]
    if waiting := state.count(Selection(phases=("PENDING",), agent=agent, label=label)):
        raise NothingReady(f"Nothing is ready: {waiting} queued, all waiting for others.", "See `charter queue`.")
    raise NothingReady("Nothing is ready: the queue is empty.", 'Add work with `charter add "..."`.')


def work(
    ledger: Ledger,
    *,
    all: bool = False,
    status: Sequence[str] | str = (),
    agent: str | None = None,
    label: str | None = None,
    search: str | None = None,
    since: str | datetime | None = None,
    limit: int = 0,
    offset: int = 0,
    at: Moment | None = None,
) -> Page[Packet]:
    """Active packets and those that need a person. `all`, `status`, `search` and `since` look at finished ones too."""
    selection = Selection(
        open=not (all or status or search or since),
        phases=phases_named([status] if isinstance(status, str) else status),
        agent=agent,
        label=label,
        search=search and search.encode(errors="replace").decode(),
        since=parse_time(since) if since else None,
    )
    return _page(ledger, selection, "created" if all else "attention", limit, offset, at)


def _page(
    ledger: Ledger, selection: Selection, order: Order, limit: int, offset: int, at: Moment | None
) -> Page[Packet]:
    def query(state: State) -> Page[Packet]:
        items = [packet_view(ledger, state, packet) for packet in state.packets(selection, order, limit, offset)]
        return Page(items, state.count(selection) if offset or len(items) == limit else len(items))

    return ledger.read(query, at)


def phases_named(statuses: Sequence[str]) -> list[Phase]:
    """The phases for each word: a phase, a status or a legacy status, in any case. Commas also separate."""
    names: dict[str, list[Phase]] = {phase.lower(): [phase] for phase in STATUSES}
    for phase, both in STATUSES.items():
        for name in both:
            if name.upper() not in STATUSES:  # so `failed` is the phase, though CANCELLED is `failed` to old readers
                names.setdefault(name, []).append(phase)
    words = [word.replace("-", "_") for status in statuses for word in status.split(",")]
    return [phase for word in words for phase in names[choose(word, names, "--status")]]


def get_packet(ledger: Ledger, packet_id: str, *, at: Moment | None = None) -> Packet:
    """One packet, by any unique prefix of its id."""
    return ledger.read(lambda state: packet_view(ledger, state, packet_named(state, packet_id)), at)


def get_request(ledger: Ledger, request_id: str, *, at: Moment | None = None) -> RequestInFull:
    """A request with its prompt and output. A packet's id means its latest request."""
    return ledger.read(lambda state: request_in_full(ledger, request_named(state, request_id)), at)


def show(ledger: Ledger, any_id: str, *, at: Moment | None = None) -> Packet | RequestInFull | StoredText:
    """One packet or request, by any unique prefix of its id. Or a stored output, by 12 digits or more of its blob."""
    if text := _stored_text(ledger, any_id):
        return text

    def query(state: State) -> Packet | RequestInFull:
        found = resolve(state, any_id)
        if found.startswith("wp-"):
            return packet_view(ledger, state, state.packet(found))
        return request_in_full(ledger, state.request(found))

    return ledger.read(query, at)


def _stored_text(ledger: Ledger, prefix: str) -> StoredText | None:
    """None unless exactly one blob's name starts so."""
    prefix = prefix.strip().lower()
    names = list(islice(ledger.log.blobs.names(prefix), 2)) if re.fullmatch(_PREFIX, prefix) else []
    if len(names) != 1:
        return None
    if names[0] in ledger.read(lambda state: state.ledger().hidden_tests):
        raise CharterError("These are hidden tests.", "They are shown once they land with the work.", code="hidden")
    return StoredText(names[0], ledger.text(names[0]))


def requests(
    ledger: Ledger, *, packet: str | None = None, limit: int = 0, offset: int = 0, at: Moment | None = None
) -> Page[Request]:
    """Requests, oldest first."""

    def query(state: State) -> Page[Request]:
        if packet:
            own = packet_named(state, packet).requests
            ids, total = list(own[offset:][: limit or None]), len(own)
        else:
            ids, total = state.request_ids(limit, offset), state.count_requests()
        return Page([request_view(ledger, state.request(each)) for each in ids], total)

    return ledger.read(query, at)


def diff(ledger: Ledger, any_id: str, *, files: Sequence[str] = (), at: Moment | None = None) -> str:
    """What a request changed, or a packet's last attempt, against the files without that packet's work.

    With `files`, such as a result's `held_files`, only what it did to those.
    """

    def query(state: State) -> str:
        found = resolve(state, any_id)
        request = state.packet(found).worked if found.startswith("wp-") else found
        if not request or (recorded := state.request(request).recorded) is None:
            raise CharterError(f"{found} has no recorded files.", "A diff exists once an attempt has ended.")
        if ledger.log.blobs.find(recorded.diff_blob) is None:
            raise CharterError(f"The diff of {found} is redacted or missing.", "`charter verify` says which.")
        return ledger.text(recorded.diff_blob)

    text = ledger.read(query, at)
    return "".join(_parts_about(text.encode(), set(files))) if files else text


def _parts_about(diff: bytes, paths: set[str]) -> Iterator[str]:
    for file in files_in(diff):
        if file.path in paths or file.old_path in paths:
            yield diff[file.start : file.end].decode()
