"""The chain check beside a bare loop, replay beside eventsourcing, and the cost of `verify` and `replay`."""

import json
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path

import msgspec

from benchmarks.figures import CHARTER, Row, Stopwatch, run_once
from benchmarks.history import big_ledger
from charter.events.catalog import AnyEvent
from charter.events.chain import GENESIS
from charter.events.segments import Segments

PEER_EVENTS = 200_000
SMALLER = 10_000  # packets, to show how the cost grows
MAX_MEGABYTES = 500
TURN_COMMANDS = 500

_DECODER = msgspec.json.Decoder(AnyEvent)


def _lines(segments: Segments) -> Iterator[bytes]:
    for segment in segments.all():
        with open(segments.path(segment), "rb") as file:
            yield from file


def _chain(scratch: Path) -> Row:
    """The two take short turns through the same log, so that other load on the machine falls on both alike."""
    segments = _segments(big_ledger(scratch / "project"))
    commands, lines = segments.read(), _lines(segments)
    digest, seq, ours, bare = GENESIS, 0, 0.0, 0.0
    while True:
        with Stopwatch() as checking:
            last = deque(islice(commands, TURN_COMMANDS), maxlen=1)
        if not last:
            break
        with Stopwatch() as looping:
            digest = _bare_loop(islice(lines, last[0].end.seq - seq), digest)
        ours, bare, seq = ours + checking.seconds, bare + looping.seconds, last[0].end.seq
    measured = f"{bare / ours:.2f}x ({seq / ours:,.0f} against {seq / bare:,.0f} events a second)"
    return Row("The chain check, against a bare loop", measured, "at least 0.7x", bare / ours >= 0.7)


def _segments(project: Path) -> Segments:
    return Segments(project / ".git" / "charter")


def _bare_loop(lines: Iterator[bytes], digest: bytes) -> bytes:
    """Hash, compare and decode each line. It knows nothing of seqs, commands, tails or `head`."""
    decode = _DECODER.decode
    for line in lines:
        digest = sha256(digest + line[:-76]).hexdigest().encode()
        if digest != line[-67:-3]:
            raise ValueError("the chain is broken")
        decode(line)
    return digest


def _commands(scratch: Path, packets: int | None = None) -> list[Row]:
    project = big_ledger(scratch / "project", packets)
    events = _segments(project).head().seq
    with Stopwatch() as chain:
        deque(_segments(project).read(), maxlen=0)
    costs = {name: run_once([CHARTER, name], project) for name in ("verify", "replay")}
    rows = [
        Row(
            f"`{name}`, {events:,} events",
            f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB",
            f"under {MAX_MEGABYTES} MB",
            cost.megabytes < MAX_MEGABYTES,
        )
        for name, cost in costs.items()
    ]
    if packets:
        return rows
    verify, replay = (cost.seconds / chain.seconds for cost in costs.values())
    return [
        *rows,
        Row("`verify`, against the chain check alone", f"{verify:.1f}x", "at most 3x", verify <= 3),
        Row("Its floor: `replay`, which folds the log and neither judges nor compares it", f"{replay:.1f}x"),
        _against_peer(project, scratch / "peer.sqlite3", events / costs["replay"].seconds),
    ]


def _against_peer(project: Path, database: Path, ours: float) -> Row:
    work = "Replay from nothing, against eventsourcing"
    if (peer := _eventsourcing(_segments(project), database)) is None:
        return Row(work, "skipped: eventsourcing is not installed")
    with Stopwatch() as watch:
        events = peer()
    theirs = events / watch.seconds
    return Row(work, f"{ours / theirs:.1f}x ({ours:,.0f} against {theirs:,.0f} events a second)")


try:
    from eventsourcing.application import Application
    from eventsourcing.domain import Aggregate, event
except ImportError:
    Application = None
else:

    class PeerPacket(Aggregate):
        def __init__(self, fields: dict[str, object]) -> None:
            self.state = dict(fields)

        @event("Changed")
        def change(self, fields: dict[str, object]) -> None:
            self.state.update(fields)


def _eventsourcing(segments: Segments, database: Path) -> Callable[[], int] | None:
    """Store the same first events there, with a packet as an aggregate, and return its replay of them.

    It folds into memory, where Charter also checks the chain and writes its cache.
    """
    if Application is None:
        return None
    app = Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(database)})
    packets: dict[str, PeerPacket] = {}
    for fields in map(json.loads, islice(_lines(segments), 1, PEER_EVENTS + 1)):
        for name in ("seq", "ts", "txn_end", "hash"):  # it has an envelope of its own
            del fields[name]
        if (packet := fields.pop("packet")) in packets:
            packets[packet].change(fields)
        else:
            packets[packet] = PeerPacket(fields)
    app.save(*packets.values())

    def replay() -> int:
        state: dict[object, object] = {}
        count = 0
        while page := app.recorder.select_notifications(count + 1, 1000):
            for change in map(app.mapper.to_domain_event, page):
                state[change.originator_id] = change.mutate(state.get(change.originator_id))
            count += len(page)
        return count

    return replay


PARTS = {"smaller": partial(_commands, packets=SMALLER), "large": _commands, "chain": _chain}
