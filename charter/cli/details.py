"""Commands that show one packet or request in full: `show` and `requests`."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import charter
from charter import BadInput, CharterError, Packet, Request, RequestInFull, Result, StoredText
from charter.cli import output
from charter.cli.options import At, Id, Limit, complete_ids, moment, rows, time_of
from charter.cli.session import session
from charter.diffs import numbered
from charter.presentation import MAX_ATTEMPTS
from charter.presentation.labels import (
    STYLES,
    age,
    dollars,
    local_time,
    place_of,
    proof_explained,
    reason_of,
    some_of,
    state_of,
    where_checked,
    with_proof,
)

if TYPE_CHECKING:
    from charter.presentation import CheckRun, Usage

OUTPUT_LINES = 40
FAILURE_LINES = 15
HELD_DIFF_LINES = 60
LISTED_TESTS = 10

_HIDING = {
    True: "a sandbox hid the stored copy from the agent",
    False: "no sandbox hid the stored copy, so an agent that searched the disk could have read it",
    None: "",
}


def show(
    which: Id,
    diff: Annotated[bool, Option("--diff", help="Print what the attempt changed.")] = False,
    at: At = None,
) -> None:
    """Show one packet or one request.

    Where Charter cuts a long output short, it prints an id. Give that id here to see all of the output."""
    session.ledger(check_settings=False)  # a broken charter.toml may be the very change to look at
    if diff:
        text = charter.diff(session.ledger(), which, at=moment(at))
        return output.emit({"diff": text}) if session.json else _print_diff(text)
    found = charter.show(session.ledger(), which, at=moment(at))
    if session.json:
        return output.emit(found)
    if isinstance(found, StoredText):
        return output.verbatim(output.plain(found.text))
    return print_packet(found, at) if isinstance(found, Packet) else _print_request(found)


def requests(
    which: Annotated[
        str | None, Argument(metavar="[ID]", help="One request, or a packet's latest.", autocompletion=complete_ids)
    ] = None,
    packet: Annotated[str | None, Option(metavar="ID", help="Only this packet's.", autocompletion=complete_ids)] = None,
    prompt: Annotated[bool, Option("--prompt", help="Print the prompt alone.")] = False,
    follow: Annotated[bool, Option("--follow", "-f", help="Stream the agent's output until it ends.")] = False,
    limit: Limit = None,
    at: At = None,
) -> None:
    """List requests, oldest first, or show one. A request is one attempt at a packet."""
    ledger, at = session.ledger(), moment(at)
    if (prompt or follow) and not (which := which or packet):
        raise BadInput("--prompt and --follow need a request.", "As in: charter requests rq-c3d4 --prompt")
    if which is None:
        page = charter.requests(ledger, packet=packet, limit=rows(limit), at=at)
        return output.emit(page.items) if session.json else _print_requests(page.items, page.total, time_of(at))
    if follow:
        stream = sys.stderr if session.json else sys.stdout
        for text in charter.follow_output(ledger, charter.get_request(ledger, which).id):
            stream.write(output.clean(text))
            stream.flush()
    request = charter.get_request(ledger, which, at=at)
    if session.json:
        return output.emit(request)
    if follow:
        return output.note(f"{request.id} is {request.status}.")
    return output.verbatim(request.prompt) if prompt else _print_request(request)


def print_headline(packet: Packet) -> None:
    output.say(f"{output.paint(packet.id, 'bold')}  {output.paint(*with_proof(state_of(packet), packet.proof))}")
    output.say("\n" + output.clean(packet.instruction.strip()) + "\n")


def print_packet(packet: Packet, at: str | None = None) -> None:
    print_headline(packet)
    context, expected, source = packet.context, packet.expected_output, packet.source
    size = f"{packet.complexity}, up to {MAX_ATTEMPTS[packet.complexity]} attempts of {packet.timeout_minutes} minutes"
    output.fields(
        [
            ("Reason", reason_of(packet)),
            ("Held", ("\n".join(map(output.one_line, packet.held_commands)), "yellow") if packet.held_commands else ""),
            ("Next", (packet.next_command, "cyan") if packet.next_command else ""),
            ("Title", "" if packet.instruction.strip().startswith(packet.title) else packet.title),
            ("Labels", ", ".join(packet.labels)),
            ("Agent", f"{packet.agent}, invoked by {packet.invoked_by}"),
            ("Priority", packet.priority),
            ("Size", size),
            ("Expected", ": ".join(filter(None, [expected.type, expected.description]))),
            ("Criteria", "" if packet.result else "\n".join(packet.success_criteria)),
            (
                "Checks",
                "\n".join(f"{c.type}: {c.command}{'' if c.required else '  (optional)'}" for c in packet.checks()),
            ),
            ("Prove", packet.prove),
            ("May change", ", ".join(packet.may_change)),
            ("Hidden tests", f"stored as {packet.hidden_blob[:12]}" if packet.hidden_blob else ""),
            ("Specs", ", ".join(packet.specs)),
            ("Files", ", ".join(context.files + context.directories)),
            ("References", ", ".join(context.references)),
            ("Notes", context.notes),
            ("Retry notes", "\n".join(packet.retry_notes)),
            ("Revises", packet.revises),
            ("Comments", "\n".join(f"{place_of(each)}: {each.text}" for each in packet.comments)),
            ("Thread", " > ".join(f"{each.id} ({each.phase})" for each in packet.thread)),
            ("After", ", ".join(packet.after)),
            ("Parent", packet.parent),
            ("Source", f"{source.tool} {source.id}" if source else ""),
            ("Requests", ", ".join(packet.requests)),
            ("Commit", packet.commit),
            ("Pull request", f"{pull.url} ({pull.state})" if (pull := packet.pull_request) else ""),
            ("Signed off", packet.signed_off_by),
            (
                "Ignored files",
                packet.ignored_folder and f"{some_of(packet.ignored_files)}\nkept in {packet.ignored_folder}",
            ),
        ]
    )
    if packet.result:
        _print_result(packet.result)
    if packet.cause == "disagreement" and packet.result:
        _print_disagreement(packet.id, packet.result)
    if packet.phase == "BLOCKED" and packet.result and packet.result.held_files:
        _print_held(packet.id, packet.result, at)
    output.heading("History")
    history = ([(local_time(e.timestamp), "dim"), e.phase, e.reason] for e in packet.phase_history)
    output.say("\n".join(output.table_lines(["", "", ""], history, flexible=[2])[1:]))


def _print_disagreement(packet: str, result: Result) -> None:
    output.heading("Two agents disagree")
    output.say(output.clean(result.second_opinion.text if result.second_opinion else "") + "\n")
    output.fields(
        [
            ("The first says", result.summary.strip()),
            ("Take the first", (f"charter approve {packet}", "cyan")),
            ("Take the second", (f"charter approve {packet} --second", "cyan")),
            ("Or answer", (f"charter retry {packet} --keep --note '...'", "cyan")),
        ]
    )


def _print_held(packet: str, result: Result, at: str | None) -> None:
    """What a person must read to decide, and not the whole change."""
    output.heading("Held for you")
    output.fields(
        [
            ("Tests", output.some_lines(result.held_tests, LISTED_TESTS)),
            ("Files", ", ".join(result.held_files)),
            ("Its reason", result.changed_tests),
        ]
    )
    try:
        lines = charter.diff(session.ledger(), packet, files=result.held_files, at=moment(at)).splitlines()
    except CharterError as error:
        return output.say(error.message)
    output.say()
    _paint_diff(lines[:HELD_DIFF_LINES])
    more = f"{len(lines) - HELD_DIFF_LINES:,} more lines. " if lines[HELD_DIFF_LINES:] else ""
    return output.say(output.paint(f"{more}`charter show {packet} --diff` prints the whole change.", "dim"))


def _ending(text: str) -> str:
    lines = text[-20_000:].strip().splitlines()
    ending = "\n".join(line[:400] for line in lines[-FAILURE_LINES:])
    return f"...\n{ending}" if len(lines) > FAILURE_LINES else ending


def _print_result(result: Result) -> None:
    output.heading("Result" + (" (closed by hand)" if result.manual else ""))
    marks = {True: "met", False: "not met", None: "not confirmed"}
    criteria = (
        f"{text}: {marks[met]}" + (f" ({result.confirmed_by[text]})" if text in result.confirmed_by else "")
        for text, met in result.criteria_met.items()
    )
    output.fields(
        [
            ("Summary", result.summary.strip()),
            ("Report", output.plain(_ending(result.result_text)) if result.result_text != result.summary else ""),
            ("Unverified", (result.unverified_reason, "yellow") if result.unverified_reason else ""),
            ("Checked", where_checked(result.checked_in, result.sandbox)),
            ("Batch", result.checked_tree and f"checked together with others, on the tree {result.checked_tree[:12]}"),
            ("Proof", proof_explained(result.proof, result.proof_reason)),
            (
                "Tested by" if result.proof == "own_test" else "Proven by",
                output.some_lines(result.proving_tests, LISTED_TESTS),
            ),
            ("Its word", "the behaviour is the same" if result.same_behaviour else ""),
            ("Second opinion", result.second_opinion.summary if result.second_opinion else ""),
            ("Exit code only", "\n".join(result.exit_code_only)),
            ("No check covers", some_of(result.uncovered_files)),
            ("Hidden tests", _HIDING[result.hidden_by_sandbox]),
            ("Allowed changes", ", ".join(result.allowed_changes)),
            ("Old spec", (", ".join(result.outdated_specs), "yellow") if result.outdated_specs else ""),
            ("Files", some_of(result.output_files)),
            ("Criteria", "\n".join(criteria)),
            (
                "Requirements",
                "\n".join(f"{each.ref}: {some_of(each.tests) or 'no test'}" for each in result.requirements),
            ),
            ("Follow-ups", ", ".join(result.follow_up_packets)),
        ]
    )
    print_checks(result.verification_result.checks)
    if failed := [check for check in result.verification_result.with_originals if not check.passed]:
        output.heading("With the original protected files")
        print_checks(failed)


def _word_for(check: "CheckRun") -> str:
    if check.passed:
        return "flaky" if check.flaky else "pass"
    return "time-out" if check.exit_code is None else "FAIL"


def print_checks(checks: "Sequence[CheckRun]") -> None:
    """Each run of a check, and the end of its output if it failed."""
    for check in checks:
        word = _word_for(check)
        style = "green" if word == "pass" else "red" if check.required and not check.passed else "yellow"
        detail = f"{check.type}, {check.duration_ms / 1000:.1f}s" + ("" if check.required else ", optional")
        output.say(
            f"{output.paint(word, style)}  {output.one_line(check.command)}  {output.paint(f'({detail})', 'dim')}"
        )
        if not check.passed:
            for line in session.ledger().excerpt(check.output_blob, 8000).splitlines()[-FAILURE_LINES:]:
                output.say("      " + output.clip(output.clean(output.plain(line)), 200))


def _print_requests(items: Sequence[Request], total: int, now: str | None) -> None:
    if not items:
        return output.say("There are no requests. `charter agent next` plans one.")
    output.table(
        ["ID", "PACKET", "TRY", "STATUS", "RUNNER", "EXIT", "COST", "AGE", "OUTCOME"],
        (
            [
                (request.id, "bold"),
                request.packet,
                str(request.attempt),
                (request.status, STYLES.get(request.status)),
                request.runner or "",
                "" if request.exit_code is None else str(request.exit_code),
                dollars(request.usage.cost_usd),
                age(request.created_at, now),
                (request.reason or "")[:200],
            ]
            for request in items
        ),
        flexible=[8],
    )
    return output.remaining(len(items), total)


def _print_request(request: RequestInFull) -> None:
    output.say(f"{output.paint(request.id, 'bold')}  {output.paint(request.status, STYLES.get(request.status))}\n")
    report = request.claim
    output.fields(
        [
            ("Packet", f"{request.packet}, attempt {request.attempt}, as {request.agent}"),
            ("Outcome", request.reason),
            ("Runner", ", ".join(filter(None, [request.runner, request.model]))),
            ("Session", request.session),
            ("Specs", ", ".join(request.spec_ids)),
            ("Prompt", f"sha256 {request.prompt_sha256}\ncharter requests {request.id} --prompt"),
            ("Exit code", "" if request.exit_code is None else str(request.exit_code)),
            ("Usage", _usage(request.usage)),
            ("Branch", request.branch),
            ("Tree", request.tree),
            (
                "Report",
                f"{report.status} (by {report.via.replace('_', ' ')}) {report.summary.strip()}" if report else "",
            ),
        ]
    )
    if request.checks:
        output.heading("Checks")
        print_checks(request.checks)
    if lines := (request.output_text or "").rstrip().splitlines():
        more = (
            f" (the last {OUTPUT_LINES} of {len(lines):,} lines; --follow prints all)" if lines[OUTPUT_LINES:] else ""
        )
        output.heading("Output" + more)
        output.say("\n".join(output.clean(output.plain(line[:2000])) for line in lines[-OUTPUT_LINES:]))


def _usage(usage: "Usage") -> str:
    counts = {"in": usage.input_tokens, "cached": usage.cache_read_tokens, "out": usage.output_tokens}
    parts = [f"{count:,} {name}" for name, count in counts.items() if count]
    if usage.cost_usd is not None:
        parts.append(f"{dollars(usage.cost_usd)} ({usage.cost_basis.replace('_', ' ')})")
    return ", ".join(parts)


def _print_diff(text: str) -> None:
    if not output.coloured():
        return output.verbatim(text)
    return _paint_diff(text.removesuffix("\n").replace("\r\n", "\n").split("\n"))


def _paint_diff(lines: Sequence[str]) -> None:
    styles = (("diff ", "bold"), ("+++", "bold"), ("---", "bold"), ("+", "green"), ("-", "red"), ("@@", "cyan"))
    for number, line in numbered(map(output.clean, lines)):
        style = next((style for start, style in styles if line.startswith(start)), None)
        output.say(f"{output.paint(f'{number:>5}', 'dim')} {output.paint(line, style)}")
