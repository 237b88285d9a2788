"""Options that several commands have."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, get_args

from msgspec import Struct
from typer import Argument, Option

from charter import BadInput, Check
from charter.cli import output
from charter.cli.session import session
from charter.presentation import CheckType, assumed_zone, choose, is_seq, parse_time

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


class OptionGroup(Struct, kw_only=True):
    """Each field is an option of every command that has a parameter of this type."""


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer wants it, with a parameter for each option."""
    parameters: list[Parameter] = []
    groups = {}
    for each in signature(command).parameters.values():
        if isinstance(each.annotation, type) and issubclass(each.annotation, OptionGroup):
            groups[each.name] = each.annotation
            parameters += signature(each.annotation).parameters.values()
        else:
            parameters.append(each.replace(kind=each.KEYWORD_ONLY))

    @wraps(command)
    def call(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in group.__struct_fields__})
        command(**given)

    call.__annotations__ = {each.name: each.annotation for each in parameters}
    call.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    return call


Many = list[str] | None

Agent = Annotated[str | None, Option(metavar="NAME", help="The role that does it: dev by default.")]
Key = Annotated[str | None, Option("--key", metavar="KEY", help="A name for it, so that adding it again adds nothing.")]
Test = Annotated[Many, Option(metavar="CMD", help="A shell command that must pass. Repeatable.")]
Checks = Annotated[Many, Option(metavar="TYPE:CMD", help="Another kind of check, as in lint:'ruff check'. Repeatable.")]
Prove = Annotated[str | None, Option(metavar="MODE", help="If no test proves the work: record, ask, require or off.")]
MayChange = Annotated[Many, Option(metavar="PATTERN", help="Test files that it may change or remove. Repeatable.")]
SecondOpinion = Annotated[
    bool | None, Option("--second-opinion/--no-second-opinion", help="Have a second agent's tests judge the work.")
]


class PacketOptions(OptionGroup, kw_only=True):
    priority: Annotated[str | None, Option("--priority", "-p", metavar="P0|P1|P2", help="P1 by default.")] = None
    complexity: Annotated[
        str | None, Option(metavar="SIZE", help="simple, medium or complex: 3, 5 or 10 attempts.")
    ] = None
    timeout: Annotated[float | None, Option(metavar="MINUTES", help="The limit for each attempt: 60 by default.")] = (
        None
    )
    test: Test = None
    check: Checks = None
    optional_check: Annotated[
        Many, Option(metavar="TYPE:CMD", help="A check that is recorded but may fail. Repeatable.")
    ] = None
    criterion: Annotated[Many, Option(metavar="TEXT", help="A success criterion. Repeatable.")] = None
    file: Annotated[Many, Option(metavar="PATH", help="A file to read first. Repeatable.")] = None
    directory: Annotated[Many, Option("--dir", metavar="PATH", help="A folder to explore. Repeatable.")] = None
    ref: Annotated[Many, Option(metavar="ID|LINK", help="A related packet or document. Repeatable.")] = None
    note: Annotated[Many, Option(metavar="TEXT", help="More context. Repeatable.")] = None
    expect: Annotated[
        str | None, Option(metavar="TYPE", help="What it delivers: files, pr, report, review, plan or decision.")
    ] = None
    spec: Annotated[
        Many, Option(metavar="ID", help="A spec document, or ID#section. Repeatable.", autocompletion=complete_specs)
    ] = None
    after: Annotated[
        Many, Option(metavar="ID", help="A packet to wait for. Repeatable.", autocompletion=complete_ids)
    ] = None
    protect: Annotated[
        Many, Option(metavar="PATTERN", help="More files to treat as tests; !PATTERN exempts. Repeatable.")
    ] = None
    prove: Prove = None
    hidden: Annotated[str | None, Option(metavar="DIR", help="A folder of tests that the agent is not shown.")] = None
    may_change: MayChange = None
    second_opinion: SecondOpinion = None
    title: Annotated[str | None, Option(metavar="TEXT", help="The subject of its commit.")] = None
    label: Annotated[Many, Option(metavar="TEXT", help="A kind of work, to filter and group by. Repeatable.")] = None

    def fields(self, **others: str | None) -> dict[str, Any]:
        """The fields of a packet that these options give, and those of `others`. An empty value empties a list."""
        tests, required, optional = map(_filled, (self.test, self.check, self.optional_check))
        checks = [{"command": command} for command in (tests or [])[1:]]
        checks += [_check(text, required=True) for text in required or ()]
        checks += [_check(text, required=False) for text in optional or ()]
        notes = None if self.note is None else "\n".join(filter(None, self.note))
        context = _given(
            files=_filled(self.file), directories=_filled(self.directory), references=_filled(self.ref), notes=notes
        )
        fields = _given(
            priority=self.priority,
            complexity=self.complexity,
            timeout_minutes=int(self.timeout) if self.timeout and self.timeout.is_integer() else self.timeout,
            context=context or None,
            expected_output=None if self.expect is None else {"type": self.expect or None},
            success_criteria=_filled(self.criterion),
            verification_spec=checks if checks or required is not None or optional is not None else None,
            specs=_filled(self.spec),
            after=_filled(self.after),
            protected=_filled(self.protect),
            prove=self.prove,
            hidden=self.hidden,
            may_change=_filled(self.may_change),
            title=self.title,
            labels=_filled(self.label),
            second_opinion=self.second_opinion,
            **others,
        )
        fields |= {name: None for name in ("prove", "title") if fields.get(name) == ""}
        if tests is not None:
            fields["test_command"] = tests[0] if tests else None
        return fields

    def replaces(self, check: Check) -> bool:
        """Whether an option gives checks of this kind. Each --test after the first is a required test check."""
        if not check.required:
            return self.optional_check is not None
        return self.check is not None or (len(_filled(self.test) or ()) > 1 and check.type == "test")


def _filled(values: Many) -> Many:
    return values and [value for value in values if value]


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _check(text: str, *, required: bool) -> dict[str, Any]:
    kind, colon, command = text.partition(":")
    if not colon:
        option = "--check" if required else "--optional-check"
        raise BadInput(f"{option} {text!r} has no type.", "Write TYPE:COMMAND, as in lint:'ruff check .'.")
    kind = choose(kind, get_args(CheckType), "A check's type")
    return {"type": kind, "command": command.strip(), "required": required}
