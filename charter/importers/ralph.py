"""Ralph: prd.json, whose stories run one at a time, lowest `priority` first."""

from math import inf

from charter.events.work import Context, Priority, Work
from charter.importers import fields as f
from charter.importers.fields import Reading, Record, Task, time_of
from charter.importers.links import run_in_stages

_USED = "id title description acceptancecriteria passes status dependson dependencies createdat"


def stories_of(document: Record) -> list[object] | None:
    """Some forks call them `tasks`, as Taskmaster does. There `passes` tells the two apart."""
    stories = document.get("userstories", document.get("stories"))
    if stories is None and any("passes" in f.record_of(each) for each in f.items(document.get("tasks"))):
        stories = document["tasks"]
    return stories if isinstance(stories, list) else None


def read_ralph(document: Record, name: str) -> Reading:
    reading = Reading("ralph")
    # Ralph reuses one file for each feature, and tells them apart by the branch.
    scope = f"{name}#{branch}" if (branch := f.ident(document.get("branchname"))) else name
    feature = f.labelled([("Feature", document.get("description"))])
    for number, value in sorted(enumerate(stories_of(document) or [], 1), key=lambda each: _rank(each[1])):
        written, place = value if isinstance(value, dict) else {"title": value}, f"story {number}"
        story = f.record_of(written)
        title = story.get("title") or story.get("name")
        instruction = f.instruction(title, story.get("description"))
        passes = f.is_true(story.get("passes"))
        status = "passing" if passes else f.text(story.get("status"))
        priority: Priority = f.priority_of(story.get("priority"), reading, place) if _rank(value) == inf else "P1"
        reading.add(
            Task(
                id=f.ident(story.get("id")) or f.made_up_id(instruction),
                place=place,
                scope=scope,
                work=Work(
                    instruction=instruction,
                    title=f.title(title),
                    labels=f.labels(story.get("labels") or story.get("tags")),
                    priority=priority,
                    success_criteria=f.criteria(story.get("acceptancecriteria")),
                    context=Context(notes=f"{feature}\n{f.others(written, _USED)}".strip()),
                ),
                standing="done" if passes else f.standing_of(status, reading, place),
                status=status,
                created_at=time_of(story.get("createdat"), reading, place),
                after=[*f.idents(story.get("dependson") or story.get("dependencies"))],
            )
        )
    if not any(task.after for task in reading.tasks):
        run_in_stages([task] for task in sorted(reading.tasks, key=lambda task: task.work.priority))
    return reading


def _rank(story: object) -> float:
    try:
        return min(inf, float(f.text(f.record_of(story).get("priority"))))  # `min` turns NaN into inf
    except ValueError:
        return inf
