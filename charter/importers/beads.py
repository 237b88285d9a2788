"""beads: .beads/issues.jsonl, one record a line."""

from collections import defaultdict
from collections.abc import Iterable

from charter.events.envelope import timestamp
from charter.events.work import Context, Work
from charter.importers import fields as f
from charter.importers.fields import Reading, Record, Standing, Task, time_of

_BLOCKING = ("blocks", "conditionalblocks", "waitsfor")
_NOT_WORK = ("message", "agent", "role", "rig", "event")
# These group work, await it or record a choice, so no agent gets them.
_COORDINATION = ("gate", "molecule", "merge-request", "convoy", "slot", "milestone", "decision")


def read_beads(records: Iterable[tuple[str, object]]) -> Reading:
    reading = Reading("beads")
    latest: dict[str, tuple[str, Record]] = {}
    for place, value in records:
        record = f.record_of(value)
        source_id = f.ident(record.get("id"))
        if reason := _no_issue(record, source_id):
            reading.skip(place, source_id, reason)
        elif source_id in latest:  # a merge left both sides' lines
            older, latest[source_id] = sorted(
                [latest[source_id], (place, record)],
                key=lambda each: time_of(each[1].get("updatedat"), reading, each[0]) or "",
            )
            reading.skip(older[0], source_id, "older version")
        else:
            latest[source_id] = place, record
    gates: list[tuple[Task, str]] = []
    for source_id, (place, record) in latest.items():
        if reason := _no_work(record):
            reading.skip(place, source_id, reason)
        else:
            reading.add(_task(source_id, place, record, reading, gates))
    children = defaultdict(list)
    for task in reading.tasks:
        children[task.parent].append(task)
    for task, spawner in gates:
        task.after += [child for child in children[spawner] if child is not task]
    return reading


def _no_issue(record: Record, source_id: str) -> str | None:
    if "schema" in record and not source_id:
        return "header"
    if source_id and ("title" in record or "status" in record):
        return None
    return "memory" if record.get("type") == "memory" else "not an issue"


def _no_work(record: Record) -> str | None:
    if f.word(f.text(record.get("status"))) == "tombstone":
        return "tombstone"
    if f.is_true(record.get("ephemeral")) or f.is_true(record.get("wisp")):
        return "ephemeral"
    if f.is_true(record.get("istemplate")):
        return "template"
    return f"{kind} record" if (kind := record.get("issuetype")) in _NOT_WORK else None


def _task(source_id: str, place: str, record: Record, reading: Reading, gates: list[tuple[Task, str]]) -> Task:
    parent = f.ident(record.get("parent"))
    blockers, loose = [], []
    for value in f.items(record.get("dependencies")):
        edge = f.record_of(value) or {"id": value}
        # `bd show --json` gives the other issue in place of the edge.
        target = f.ident(edge.get("dependsonid") or edge.get("id"))
        written = f.ident(edge.get("dependencytype") or edge.get("type")) or "blocks"
        if (kind := f.word(written)) in _BLOCKING:
            blockers.append((kind, target))
        elif kind == "parentchild" and parent in ("", target):
            parent = target
        else:
            loose.append((written, target))
            reading.dropped_links["second parent" if kind == "parentchild" else "not blocking"] += 1
        if kind == "conditionalblocks":
            loose.append((written, target))
            reading.dropped_links["conditional"] += 1
    comments = map(f.record_of, f.items(record.get("comments")))
    notes = [
        ("Type", record.get("issuetype")),
        ("Priority", record.get("priority")),
        ("Labels", record.get("labels")),
        ("Assignee", record.get("assignee")),
        ("Created by", record.get("createdby")),
        ("Due", record.get("dueat")),
        *loose,
        ("Notes", record.get("notes")),
        *((f"Comment by {f.text(each.get('author'))}", each.get("text")) for each in comments),
    ]
    standing, status = _standing(record, reading, place)
    if standing == "open" and (conditions := [target for kind, target in blockers if kind == "conditionalblocks"]):
        standing, status = "deferred", f"to run only if {' and '.join(conditions)} fails"
        reading.warn(place, f"{source_id} is {status}, so it is deferred")
    task = Task(
        id=source_id,
        place=place,
        scope="beads",
        work=Work(
            instruction=f.instruction(record.get("title"), record.get("description"), ("Design", record.get("design"))),
            title=f.title(record.get("title")),
            labels=f.labels(record.get("labels")),
            priority=f.priority_of(record.get("priority"), reading, place),
            success_criteria=f.criteria(record.get("acceptancecriteria")),
            context=Context(
                references=f.texts([record.get("externalref"), record.get("specid")]), notes=f.labelled(notes)
            ),
        ),
        standing=standing,
        status=status,
        created_at=time_of(record.get("createdat"), reading, place),
        summary=f.text(record.get("closereason")),
        after=[target for kind, target in blockers if kind != "conditionalblocks"],  # `after` waits for success
        parent=parent or None,
    )
    gates += [(task, target) for kind, target in blockers if kind == "waitsfor"]  # it waits for the target's children
    return task


def _standing(record: Record, reading: Reading, place: str) -> tuple[Standing, str]:
    status = f.text(record.get("status"))
    if status == "pinned" or (status != "closed" and f.is_true(record.get("pinned"))):
        return "deferred", "pinned"
    standing = f.standing_of(status, reading, place)
    if standing == "open" and (kind := record.get("issuetype")) in _COORDINATION:
        reading.warn(place, f"a {kind} is no work for an agent, so it is deferred")
        return "deferred", f"a {kind}"
    if standing == "open" and (until := time_of(record.get("deferuntil"), reading, place)) and until > timestamp():
        return "deferred", f"deferred until {until[:10]}"
    return standing, status
