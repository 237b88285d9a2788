"""GitHub: what `gh issue list --json` prints."""

import re
from collections.abc import Iterable

from charter.events.work import Context, Priority, Work
from charter.importers import fields as f
from charter.importers.fields import Reading, Record, Standing, Task, split_criteria, time_of

_URL = re.compile(r"([^/#]+/[^/#]+)/(issues|pull)/(\d+)$")


def read_github(records: Iterable[tuple[str, object]]) -> Reading:
    reading = Reading("github")
    seen, stateless = set(), False
    for place, value in records:
        issue = f.record_of(value)
        repository, number = _name(issue)
        if "pullrequest" in issue or "/pull/" in _url(issue):
            reading.skip(place, number, "pull request")
        elif number and (repository, number) in seen:
            reading.skip(place, number, "listed twice")
        else:
            seen.add((repository, number))
            stateless |= not {"state", "closed", "closedat"} & issue.keys()
            reading.add(_task(issue, place, reading))
    if stateless:
        reading.warn("state", "the field is missing, so the issues are taken as open")
    return reading


def _url(issue: Record) -> str:
    return f.text(issue.get("htmlurl") or issue.get("url"))


def _name(issue: Record) -> tuple[str, str]:
    """The repository, if the issue has a URL, and its number."""
    url = _URL.search(_url(issue)[-300:])
    return url[1] if url else "", f.ident(issue.get("number")) or (url[3] if url else "")


def _task(issue: Record, place: str, reading: Reading) -> Task:
    repository, number = _name(issue)
    body = f.text(issue.get("body"))
    instruction = f.instruction(issue.get("title"), body)
    labels = _each(issue.get("labels"), "name")
    notes = [
        ("Labels", labels),
        ("Author", _each(issue.get("author"), "login")),
        ("Assignees", _each(issue.get("assignees"), "login")),
        ("Milestone", _each(issue.get("milestone"), "title")),
        *(
            (f"Comment by {f.text(_each(comment.get('author'), 'login'))}", comment.get("body"))
            for comment in map(f.record_of, f.items(issue.get("comments")))
        ),
    ]
    standing, status = _standing(issue, reading, place)
    return Task(
        id=number or f.made_up_id(instruction),
        place=place,
        scope=repository or "github",
        work=Work(
            instruction=instruction,
            title=f.title(issue.get("title")),
            labels=f.labels(labels),
            priority=min(filter(None, map(_priority, labels)), default="P1"),
            success_criteria=split_criteria(body)[1],
            context=Context(references=f.texts(_url(issue)), notes=f.labelled(notes)),
        ),
        standing=standing,
        status=status,
        created_at=time_of(issue.get("createdat"), reading, place),
        after=[*_links(issue.get("blockedby"), repository)],
        parent=next(iter(_links(issue.get("parent"), repository)), None),
    )


def _each(value: object, key: str) -> list[str]:
    return [*f.texts([each.get(key) if isinstance(each, dict) else each for each in f.items(value)])]


def _links(value: object, repository: str) -> list[str]:
    names = [_name(f.record_of(each)) for each in f.items(f.record_of(value).get("nodes", value))]
    return [f"{home}#{number}" if repository and home not in ("", repository) else number for home, number in names]


def _priority(label: str) -> Priority | None:
    """Only a label that says it is a priority: `major` or `3` may mean anything."""
    return f.priority_named(label) if re.search(r"priority|^p\d\b|^urgent$|^critical$", label.lower()) else None


def _standing(issue: Record, reading: Reading, place: str) -> tuple[Standing, str]:
    closed = f.is_true(issue.get("closed")) or issue.get("closedat")
    status = f.text(issue.get("state")).lower() or ("closed" if closed else "open")
    reason = f.text(issue.get("statereason")).lower().replace("_", " ")
    if status == "closed" and reason in ("not planned", "duplicate"):
        return "cancelled", f"closed as {reason}"
    return f.standing_of(status, reading, place), status
