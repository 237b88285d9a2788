"""Drawing ids, and finding what a typed id means."""

import os

from charter.events.errors import BadInput
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.projections.state import Selection, State

SPARE_IDS = 31  # so that a series of adds seldom has to ask the cache


def draw_packet_ids(state: State, count: int, reserved: frozenset[str] = frozenset()) -> list[str]:
    """Among 100,000 ids of 8 hex digits a clash is likely, so each is looked up under the lock."""
    free = state.free_ids
    free -= reserved
    while len(free) < count:
        digits = os.urandom(4 * (count + SPARE_IDS)).hex()
        drawn = ["wp-" + digits[at : at + 8] for at in range(0, len(digits), 8)]
        free.update(set(drawn).difference(state.taken(drawn), reserved))
    return sorted([free.pop() for _ in range(count)])  # in order, they are quicker to index


def draw_request_id(state: State) -> str:
    while state.find_request(drawn := "rq-" + os.urandom(4).hex()):
        pass
    return drawn


def is_packet_id(text: str) -> bool:
    return len(text) == 11 and text.startswith("wp-") and not text[3:].strip("0123456789abcdef")


def resolve(state: State, typed: str, kinds: tuple[str, ...] = ("wp-", "rq-")) -> str:
    """The id that `typed` means: a unique prefix, with or without `wp-` or `rq-`, or an imported packet's own id."""
    text = typed.strip().lower().encode(errors="replace").decode()
    found = state.ids_from_source(text) if "wp-" in kinds and not is_packet_id(text) else []
    if not found and text:
        prefixes = [text if text.startswith(kind) else kind if kind.startswith(text) else kind + text for kind in kinds]
        found = [each for prefix in prefixes for each in state.ids_starting(prefix, 6)]
    if not found and "wp-" in kinds:
        found = state.ids_from_source(text)
    if len(found) == 1:
        return found[0]
    noun = " or ".join({"wp-": "packet", "rq-": "request"}[kind] for kind in kinds)
    if found:
        raise BadInput(
            f"{typed!r} fits more than one {noun}: {', '.join(found[:5])}.", "Type more of the id.", code="ambiguous_id"
        )
    raise BadInput(f"There is no {noun} {typed!r}.", _hint(state, text, kinds), code="unknown_id")


def _hint(state: State, text: str, kinds: tuple[str, ...]) -> str:
    from difflib import get_close_matches

    near = [each for kind in kinds for each in state.ids_starting(kind + text.removeprefix(kind)[:2], 1000)]
    if "wp-" in kinds:
        near += state.packet_ids(Selection(), "updated", 1000)
    if "rq-" in kinds:
        near += state.ids_starting("rq-", 1000)
    if close := get_close_matches(text, near, n=1, cutoff=0.7):
        return f"Did you mean {close[0]}?"
    return "`charter work --all` lists the packets." if "wp-" in kinds else "`charter requests` lists the requests."


def packet_named(state: State, typed: str) -> PacketState:
    return state.packet(resolve(state, typed, ("wp-",)))


def packet_of(state: State, any_id: str) -> str:
    """The id of the packet that a whole packet id or request id belongs to."""
    return any_id if any_id.startswith("wp-") else state.request(any_id).packet


def request_named(state: State, typed: str) -> RequestState:
    """A request, or a packet's latest."""
    if not typed.strip().lower().startswith("wp-"):
        return state.request(resolve(state, typed, ("rq-",)))
    packet = packet_named(state, typed)
    if packet.request is None:
        raise BadInput(f"{packet.id} has no request yet.", f"`charter agent {packet.id}` plans one.", code="unknown_id")
    return state.request(packet.request)
