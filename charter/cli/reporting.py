"""Commands for whoever does the work: `claim` and `report`."""

import re
from typing import Annotated, Any

import msgspec
from typer import Argument, Exit, Option

import charter
from charter import BadInput
from charter.cli import output
from charter.cli.options import ForAgent, complete_ids
from charter.cli.session import session
from charter.presentation import MAX_RESULT_BYTES, read_text


def claim(
    packet: Annotated[
        str | None, Argument(metavar="[next | ID]", help="The first ready one by default.", autocompletion=complete_ids)
    ] = None,
    agent: ForAgent = None,
    release: Annotated[bool, Option("--release", help="Give a claim back.")] = False,
) -> None:
    """Claim a packet to work on yourself, and print its request with the prompt.

    Finish with `charter report`. The claim expires after the packet's time limit.
    """
    if release:
        released = charter.release(session.ledger(), packet)
        return output.emit(released) if session.json else output.say(f"Released {released.id}. It is queued again.")
    request = charter.claim(session.ledger(), packet, agent=agent)
    if session.json:
        return output.emit(request)
    output.say(f"Claimed {request.packet} as request {request.id}.\n")
    return output.verbatim(request.prompt)


def report(
    request: Annotated[
        str | None,
        Option(metavar="ID", help="By default, CHARTER_REQUEST_ID or your one claim.", autocompletion=complete_ids),
    ] = None,
    status: Annotated[str | None, Option("--status", metavar="STATUS", help="done, failed or blocked.")] = None,
    message: Annotated[str, Option("--message", "-m", metavar="TEXT", help="What you did, or what stops you.")] = "",
    title: Annotated[str | None, Option(metavar="TEXT", help="The commit's subject, if the packet has none.")] = None,
    same_behaviour: Annotated[
        bool, Option("--same-behaviour", help="No test can notice this work, as with a refactoring.")
    ] = False,
    changed_tests: Annotated[str | None, Option(metavar="REASON", help="Why tests had to change or go.")] = None,
    criterion_test: Annotated[
        list[str] | None, Option(metavar="CRITERION=TEST", help="A test that shows a criterion is met. Repeatable.")
    ] = None,
    source: Annotated[
        str | None, Option("--from", metavar="FILE", help="A whole result as JSON; - reads stdin.")
    ] = None,
    packet: Annotated[
        str | None, Option(metavar="ID", help="Close a packet that nobody is working on.", autocompletion=complete_ids)
    ] = None,
    no_verify: Annotated[bool, Option("--no-verify", help="With --packet, skip its checks.")] = False,
) -> None:
    """Say that your work on a packet is done, has failed or is blocked.

    "done" is only your word, so Charter runs the checks. If you claimed the packet and they fail, you keep the claim,
    and get a new request that says what to fix.
    """
    given: dict[str, Any] = {"request": request, "packet": packet, "status": status, "message": message}
    given |= {"verify": not no_verify, "result": _read_result(source) if source else None}
    said = {"title": title, "same_behaviour": same_behaviour, "changed_tests": changed_tests}
    given |= {
        name: value for name, value in {**said, "criteria_tests": _by_criterion(criterion_test or [])}.items() if value
    }
    if charter.in_a_run():
        reported = charter.report(None, **given)
    else:
        from charter.cli.running import Lines

        reported = charter.report(session.ledger(), observer=Lines(session.ledger()), **given)
    if session.json:
        output.emit(reported)
    elif reported.packet is None:
        output.say(f"Reported {reported.status} for {reported.request}. You can stop now.")
    else:
        from charter.cli.steering import print_state

        print_state(reported.packet)
        if reported.next_request:
            output.say(f"\nYou still hold the claim. The next request is {reported.next_request.id}.\n")
            output.verbatim(reported.next_request.prompt)
    if not reported.accepted:
        raise Exit(1)


def _by_criterion(pairs: list[str]) -> dict[str, list[str]]:
    """A criterion may hold `=` too, and so may a test's parameters, which stand in brackets."""
    tests: dict[str, list[str]] = {}
    for pair in pairs:
        if not (found := re.fullmatch(r"(.+)=([^=\[\]]+(?:\[.*\])?)", pair, re.DOTALL)):
            raise BadInput(f"--criterion-test {pair!r} names no test.", "As in: 'Locks after five tries=test_locks'")
        tests.setdefault(found[1].strip(), []).append(found[2].strip())
    return tests


def _read_result(source: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(read_text(source, MAX_RESULT_BYTES), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{source} is not one JSON object: {error}.", 'As in: {"status": "done"}') from None
