"""A board: packets.json, with results.json beside it."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from charter.events.packets import Cause, RecordedVerdict, Source
from charter.events.work import Work
from charter.importers import fields as f
from charter.importers.fields import Posted, Reading, Record, Standing, Task, time_of
from charter.ledger.inputs import bare, typed
from charter.packets.views import Packet
from charter.rules.validation import validate_name

_WORK = frozenset(map(bare, Work.__struct_fields__)) - {"after", "parent"}
_KNOWN = frozenset(map(bare, Packet.__struct_fields__))
_CAUSES: dict[str, Cause] = {"question": "question", "permission": "permission"}


def read_board(packets: Iterable[tuple[str, object]], results: Iterable[tuple[str, object]]) -> Reading:
    reading = Reading("board")
    last_results = {f.ident(result.get("packetid")): result for result in (f.record_of(each) for _, each in results)}
    unknown: dict[str, str] = {}
    waiting = {}
    for place, value in packets:
        record = f.record_of(value)
        if not isinstance(value, dict) or not f.text(record.get("instruction")):
            reading.skip(place, f.ident(record.get("id")), "no instruction")
            continue
        unknown |= {key: place for key in value if bare(key) not in _KNOWN and key not in unknown}
        work = typed({key: item for key, item in value.items() if bare(key) in _WORK}, Work, place)
        source_id = f.ident(record.get("id")) or f.made_up_id(work.instruction)
        result = last_results.pop(source_id, None) or f.record_of(record.get("result"))
        status = f.text(record.get("phase") or record.get("status") or result.get("status"))
        standing = f.standing_of(status, reading, place)
        if record.get("cause") in ("commands", "children"):  # this ledger decides afresh what they wait for
            standing = "open"
        if work.hidden_blob and standing not in ("done", "cancelled"):
            reading.warn(place, "its hidden tests are not on the board. Give them with `charter edit ID --hidden DIR`")
            if standing == "open":
                standing, record["reason"] = "deferred", "imported without its hidden tests"
        history = f.record_of(next(iter(f.items(record.get("phasehistory"))), None))
        task = Task(
            id=source_id,
            place=place,
            scope="board",
            work=replace(work, hidden_blob=None),
            standing=standing,
            status=status,
            created_at=time_of(record.get("createdat") or history.get("timestamp"), reading, place),
            after=[*f.idents(record.get("after"))],
            parent=f.ident(record.get("parent")) or None,
            posted=_posted(record, result, standing, place),
        )
        if task.posted and not (task.posted.key or task.created_at):  # nothing else would outlast an edit
            task.posted.key = f"board:{f.digest(source_id + work.instruction)}"
        reading.add(task)
        if record.get("cause") == "children":
            waiting[source_id] = task
    for task in reading.tasks:
        if task.parent in waiting:
            waiting[str(task.parent)].after.append(task)
    for key, place in unknown.items():
        reading.warn(place, f"the field {key[:60]!r} is not a packet's, and is left out")
    for packet in last_results:
        reading.warn("results.json", f"the result for {packet[:60]!r} has no packet, and is left out")
    return reading


def _posted(record: Record, result: Record, standing: Standing, place: str) -> Posted:
    invoked_by, key = f.text(record.get("invokedby")), f.text(record.get("key"))
    for name, value in (("invoked_by", invoked_by), ("key", key)):
        if value:
            validate_name(value, f"{place}: {name}")
    last = f.record_of(next(reversed(f.items(record.get("phasehistory"))), None))
    source = {name: f.text(value) or None for name, value in f.record_of(record.get("source")).items()}
    return Posted(
        invoked_by=invoked_by or None,
        key=key or None,
        source=typed(source, Source, f"{place}: source") if source.get("tool") else None,
        reason=f.text(record.get("reason") or last.get("reason")) if standing not in ("open", "done") else "",
        cause=_CAUSES.get(f.text(record.get("cause"))),
        verdict=_verdict(result, standing) if result and standing != "open" else None,
        result_text=_exact(result.get("resulttext")),
    )


def _exact(value: object) -> str:
    return value.encode(errors="replace").decode() if isinstance(value, str) else f.text(value)


def _verdict(result: Record, standing: Standing) -> RecordedVerdict:
    status: Any = standing if standing in ("done", "failed") else f.text(result.get("status")).lower()
    written = result.get("criteriamet")
    met = (
        {_exact(k): v if isinstance(v, bool) else None for k, v in written.items()} if isinstance(written, dict) else {}
    )
    return RecordedVerdict(
        status=status if status in ("done", "failed") else "blocked",
        summary=_exact(result.get("summary")),
        output_files=f.texts(result.get("outputfiles")),
        criteria_met=met,
        confirmed_by={criterion: "import" for criterion, holds in met.items() if holds is not None},
    )
