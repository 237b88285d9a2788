"""Options that several commands have."""

from collections.abc import Sequence
from typing import Annotated, Any, get_args

from typer import Argument, Option

from charter import BadInput, Check
from charter.cli import output
from charter.cli.session import session
from charter.presentation.vocabulary import CheckType, assumed_zone, choose, is_seq, parse_time

TABLE_ROWS = 50


def complete_ids(incomplete: str) -> list[tuple[str, str]]:
    from charter.cli.completion import ids

    return ids(incomplete)


def complete_specs(incomplete: str) -> list[str]:
    from charter.cli.completion import specs

    return specs(incomplete)


Id = Annotated[str, Argument(metavar="ID", help="An id, or any unique start of it.", autocompletion=complete_ids)]
Ids = Annotated[
    list[str], Argument(metavar="ID...", help="Ids, or any unique start of each.", autocompletion=complete_ids)
]
Reason = Annotated[str, Option(metavar="TEXT", help="Why, for the record.")]
ForAgent = Annotated[str | None, Option(metavar="NAME", help="Only this role's packets.")]
WithLabel = Annotated[str | None, Option(metavar="TEXT", help="Only the packets with this label.")]
Limit = Annotated[int | None, Option(min=0, metavar="N", help="Rows to show, 0 for all. A table shows 50 by default.")]
At = Annotated[
    str | None, Option(metavar="SEQ|TIME", help="Go back to an event's number, a date, a time or an age like 2h.")
]


def rows(limit: int | None) -> int:
    """How many rows to fetch; 0 is all."""
    if limit is not None:
        return limit
    return 0 if session.json else TABLE_ROWS


def time_of(at: str | None) -> str | None:
    """The time that ages are counted from under --at."""
    if at is None:
        return None
    return session.ledger().position(at).ts if is_seq(at) else parse_time(at)


def moment(text: str | None) -> str | None:
    """Pass on a typed moment, saying which zone is assumed if it names none."""
    if text and (zone := assumed_zone(text)):
        output.note(f"Reading {output.one_line(text)} as local time, {zone}.")
    return text


# The options that describe a packet, for `add`, `edit` and `invoke`.

Many = list[str] | None

Agent = Annotated[str | None, Option(metavar="NAME", help="The role that does it: dev by default.")]
Priority = Annotated[str | None, Option("--priority", "-p", metavar="P0|P1|P2", help="P1 by default.")]
Complexity = Annotated[str | None, Option(metavar="SIZE", help="simple, medium or complex: 3, 5 or 10 attempts.")]
Timeout = Annotated[float | None, Option(metavar="MINUTES", help="The limit for each attempt: 60 by default.")]
Test = Annotated[Many, Option(metavar="CMD", help="A shell command that must pass. Repeatable.")]
Checks = Annotated[Many, Option(metavar="TYPE:CMD", help="Another kind of check, as in lint:'ruff check'. Repeatable.")]
Optional = Annotated[Many, Option(metavar="TYPE:CMD", help="A check that is recorded but may fail. Repeatable.")]
Criteria = Annotated[Many, Option(metavar="TEXT", help="A success criterion. Repeatable.")]
Files = Annotated[Many, Option(metavar="PATH", help="A file to read first. Repeatable.")]
Directories = Annotated[Many, Option("--dir", metavar="PATH", help="A folder to explore. Repeatable.")]
References = Annotated[Many, Option(metavar="ID|LINK", help="A related packet or document. Repeatable.")]
Notes = Annotated[Many, Option(metavar="TEXT", help="More context. Repeatable.")]
Expect = Annotated[
    str | None, Option(metavar="TYPE", help="What it delivers: files, pr, report, review, plan or decision.")
]
Specs = Annotated[
    Many, Option(metavar="ID", help="A spec document, or ID#section. Repeatable.", autocompletion=complete_specs)
]
After = Annotated[Many, Option(metavar="ID", help="A packet to wait for. Repeatable.", autocompletion=complete_ids)]
Protect = Annotated[Many, Option(metavar="PATTERN", help="More files to treat as tests; !PATTERN exempts. Repeatable.")]
Prove = Annotated[str | None, Option(metavar="MODE", help="If no test proves the work: record, ask, require or off.")]
Hidden = Annotated[str | None, Option(metavar="DIR", help="A folder of tests that the agent is not shown.")]
MayChange = Annotated[Many, Option(metavar="PATTERN", help="Test files that it may change or remove. Repeatable.")]
Title = Annotated[str | None, Option(metavar="TEXT", help="The subject of its commit.")]
Labels = Annotated[Many, Option(metavar="TEXT", help="A kind of work, to filter and group by. Repeatable.")]
SecondOpinion = Annotated[
    bool | None, Option("--second-opinion/--no-second-opinion", help="Have a second agent's tests judge the work.")
]
Key = Annotated[str | None, Option("--key", metavar="KEY", help="A name for it, so that adding it again adds nothing.")]


def packet_fields(given: dict[str, Any]) -> dict[str, Any]:
    """A packet's fields from a command's arguments, by their names. An empty value empties a list."""

    def many(name: str) -> list[str] | None:
        return None if given.get(name) is None else [value for value in given[name] if value]

    tests, required, optional = many("test"), many("check"), many("optional_check")
    checks = [{"command": command} for command in (tests or [])[1:]]
    checks += [_check(text, required=True) for text in required or ()]
    checks += [_check(text, required=False) for text in optional or ()]
    notes, timeout = many("note"), given.get("timeout")
    context = {"files": many("file"), "directories": many("directory"), "references": many("ref")}
    fields = _given(
        {
            "agent": given.get("agent"),
            "priority": given.get("priority"),
            "complexity": given.get("complexity"),
            "timeout_minutes": int(timeout) if timeout and timeout.is_integer() else timeout,
            "context": _given({**context, "notes": None if notes is None else "\n".join(notes)}) or None,
            "expected_output": None if given.get("expect") is None else {"type": given["expect"] or None},
            "success_criteria": many("criterion"),
            "verification_spec": checks if checks or required is not None or optional is not None else None,
            "specs": many("spec"),
            "after": many("after"),
            "protected": many("protect"),
            "prove": given.get("prove"),
            "hidden": given.get("hidden"),
            "may_change": many("may_change"),
            "title": given.get("title"),
            "labels": many("label"),
            "second_opinion": given.get("second_opinion"),
            "key": given.get("key"),
        }
    )
    fields |= {name: None for name in ("prove", "title") if fields.get(name) == ""}
    if tests is not None:
        fields["test_command"] = tests[0] if tests else None
    return fields


def checks_kept(checks: Sequence[Check], given: dict[str, Any]) -> list[Check]:
    """The checks of a kind that no option replaces. Each --test after the first is a required check of type test."""
    several_tests = len([command for command in given["test"] or () if command]) > 1

    def is_replaced(check: Check) -> bool:
        if not check.required:
            return given["optional_check"] is not None
        return given["check"] is not None or (several_tests and check.type == "test")

    return [check for check in checks if not is_replaced(check)]


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _check(text: str, *, required: bool) -> dict[str, Any]:
    kind, colon, command = text.partition(":")
    if not colon:
        option = "--check" if required else "--optional-check"
        raise BadInput(f"{option} {text!r} has no type.", "Write TYPE:COMMAND, as in lint:'ruff check .'.")
    kind = choose(kind, get_args(CheckType), "A check's type")
    return {"type": kind, "command": command.strip(), "required": required}
