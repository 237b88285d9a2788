"""Commands that run agents, and what a run shows while it works."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from msgspec.structs import asdict
from typer import Argument, Exit, Option

import charter
from charter import BadInput, Ledger, Observer
from charter.cli import output
from charter.cli.listing import work_table
from charter.cli.options import ForAgent, Key, OptionGroup, PacketOptions, complete_ids
from charter.cli.session import session
from charter.presentation.labels import dollars, proof_counts, reason_of, span, state_of, with_proof

if TYPE_CHECKING:
    from rich.table import Table

SUMMARY_ROWS = 20


class RunFlags(OptionGroup, kw_only=True):
    runner: Annotated[
        str | None, Option(metavar="NAME", help="claude, codex, gemini, letta, opencode, or your own.")
    ] = None
    agent_command: Annotated[
        str | None, Option(metavar="CMD", help="A shell command that takes the prompt on stdin, or from {promptFile}.")
    ] = None
    letta_agent: Annotated[str | None, Option(metavar="ID", help="Run this Letta agent.")] = None
    model: Annotated[str | None, Option(metavar="NAME", help="The model, in place of the role's.")] = None
    jobs: Annotated[int, Option("--jobs", "-j", metavar="N", help="How many packets to work on at once.")] = 1
    check_jobs: Annotated[
        int | None, Option(metavar="N", help="Run at most N checks at once, and check finished packets together.")
    ] = None
    worktree: Annotated[bool, Option("--worktree", help="Work in a copy, and land a commit. This is the default.")] = (
        False
    )
    in_place: Annotated[bool, Option("--in-place", help="Work in this checkout, and commit nothing.")] = False
    base: Annotated[str | None, Option(metavar="REF", help="The commit to start from: HEAD by default.")] = None
    into: Annotated[str | None, Option(metavar="BRANCH", help="The branch to land on: charter/landed by default.")] = (
        None
    )
    allow_red: Annotated[bool, Option("--allow-red", help="Go on even if the project's checks already fail.")] = False
    watch: Annotated[bool, Option("--watch", help="Wait for new work when nothing is ready.")] = False
    no_wait: Annotated[bool, Option("--no-wait", help="Stop at a usage limit, instead of waiting for it to end.")] = (
        False
    )
    budget: Annotated[float | None, Option(metavar="USD", help="Start no attempt once this much is spent.")] = None
    tmux: Annotated[bool, Option("--tmux", help="Show each agent in a window of the tmux session `charter`.")] = False

    def options(self) -> dict[str, Any]:
        """The fields of `RunOptions`."""
        if self.worktree and self.in_place:
            raise BadInput("--worktree and --in-place contradict each other.", "Give one of them.")
        options = asdict(self)
        options["worktree"] = False if options.pop("in_place") else self.worktree or None
        options["wait"] = not options.pop("no_wait")
        return options


def agent(
    packets: Annotated[
        list[str] | None,
        Argument(metavar="[next | ID...]", help="By default, all that are ready.", autocompletion=complete_ids),
    ] = None,
    execute: Annotated[bool, Option("--exec", help="Start the agents. Without this, nothing runs.")] = False,
    status: Annotated[
        list[str] | None, Option("--status", metavar="STATUS", help="`claimed` takes over from `charter claim`.")
    ] = None,
    agent: ForAgent = None,
    *,
    flags: RunFlags,
) -> None:
    """Give packets to agents, check their work, and send back what fails.

    If you name no packet, it goes on until nothing is ready. It exits 0 only if every packet ended DONE. Without
    --exec it only stores the prompts, which `charter requests ID --prompt` prints.
    """
    options, ledger, names = flags.options(), session.ledger(), packets or []
    if execute:
        with progress(ledger, flags.jobs) as observer:
            summary = charter.run(ledger, names, observer=observer, status=status or (), agent=agent, **options)
        return print_summary(summary)
    requests = charter.plan(ledger, names, status=status or (), agent=agent)
    if session.json:
        return output.emit(requests[0] if len(names) == 1 and requests else requests)
    if not requests:
        return output.say("Nothing is ready. See `charter queue`.")
    rows = ([(each.id, "bold"), each.packet, each.agent, each.status, ", ".join(each.spec_ids)] for each in requests)
    output.table(["REQUEST", "PACKET", "AGENT", "STATUS", "SPECS"], rows, flexible=[4])
    return output.note(f"Nothing ran. Read it with `charter requests {requests[0].id} --prompt`, or add --exec.")


def invoke(
    role: Annotated[str, Argument(metavar="AGENT", help="dev, qa, architect, or a role in charter.toml.")],
    instruction: Annotated[str, Argument(metavar="INSTRUCTION", help="What to do.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only say who would get it, and why.")] = False,
    *,
    packet: PacketOptions,
    key: Key = None,
    execute: Annotated[bool, Option("--exec", hidden=True)] = True,
    flags: RunFlags,
) -> None:
    """Add a packet and run it. Simple and medium work runs directly; complex work goes to the architect first.

    Without --complexity, the size of the work is estimated.
    """
    ledger, fields = session.ledger(), packet.fields(key=key)
    if not dry_run:
        with progress(ledger, flags.jobs) as observer:
            summary = charter.invoke(ledger, role, instruction, observer=observer, **fields, **flags.options())
        return print_summary(summary)
    route = charter.route(ledger, role, instruction, **fields)
    if session.json:
        return output.emit(route)
    direct = f"direct: {route.agent} does it, in up to {route.attempts} attempts"
    split = "architect: it divides the work, the children run, and then this packet's checks"
    return output.fields(
        [
            ("Complexity", route.complexity + (" (estimated)" if route.estimated else "")),
            ("Why", "\n".join(route.reasons)),
            ("Route", direct if route.route == "direct" else split),
        ]
    )


def print_summary(summary: "charter.RunSummary") -> None:
    if session.json:
        output.emit(summary)
    else:
        _print_outcome(summary)
    if summary.error and summary.error.code == "interrupted":
        unfinished = any(packet.phase == "PENDING" and packet.requests for packet in summary.packets)
        sequel = " Unfinished packets are queued again, with their edits." if unfinished else ""
        output.note(f"Interrupted.{sequel}")
        raise Exit(130)
    if summary.error and not session.json:
        output.complain(summary.error.message, summary.error.hint)
    if not summary.ok:
        raise Exit(1)


def _print_outcome(summary: "charter.RunSummary") -> None:
    counts = Counter(state_of(packet) for packet in summary.packets)
    parts = [output.paint(f"{count} {word}", style) for (word, style), count in counts.items()]
    if summary.cost_usd:
        cost = dollars(summary.cost_usd)
        if summary.requests_without_cost:
            cost += f", and {summary.requests_without_cost} requests of unknown cost"
        parts.append(cost)
    output.say("; ".join(parts) or ("Nothing ran." if summary.error else "Nothing was ready."))
    if proofs := proof_counts(summary.packets):
        output.say(proofs)
    unsettled = [each for each in summary.packets if not each.verified or each.needs_person]
    if shown := sorted(unsettled, key=lambda packet: not packet.needs_person)[:SUMMARY_ROWS]:
        output.say()
        work_table(shown)
    others = summary.needs_person - sum(packet.needs_person for packet in shown)
    left = {"more for you": others, "queued": summary.still_queued}
    if rest := [f"{count} {what}" for what, count in left.items() if count]:
        output.say(f"\n{', '.join(rest)}: see `charter work`.")
    for warning in summary.warnings if len(summary.packets) > 3 else ():  # they have scrolled away by now
        output.say(f"\n{output.paint('Warning:', 'yellow')} {output.one_line(warning)}")
    if summary.merge_command:
        output.say(f"\nThe work is on {output.one_line(summary.target or '')}. To take it:")
        output.say("  " + output.paint(output.one_line(summary.merge_command), "cyan"))


class Lines(Observer):
    """A line on stderr for each thing that happens. With several jobs, an agent's lines start with its packet's id."""

    def __init__(self, ledger: Ledger, *, several: bool = False) -> None:
        self._ledger, self._several = ledger, several
        self._lock = threading.Lock()

    def _write(self, text: str) -> None:
        with self._lock, suppress(OSError):  # a closed terminal must not stop the work
            sys.stderr.write(text + "\n")
            sys.stderr.flush()

    def step(self, packet: str, text: str) -> None:
        self._write(f"{_paint(packet, 'bold')} {_paint(output.clip(output.one_line(text), 300), 'dim')}")

    def output(self, packet: str, text: str) -> None:
        text = output.clean(output.plain(text)).removesuffix("\n")
        prefix = f"{packet} | " if self._several else ""
        self._write(prefix + text.replace("\n", "\n" + prefix))

    def finished(self, packet: str) -> None:
        found = charter.get_packet(self._ledger, packet)
        state = with_proof(state_of(found), found.proof)
        why = found.title if found.verified else reason_of(found)
        self._write(f"{_paint(packet, 'bold')} {_paint(*state)}  {output.clip(output.one_line(why), 300)}")

    def notice(self, text: str) -> None:
        self._write(output.clean(text))

    def warn(self, text: str) -> None:
        self._write(f"{_paint('Warning:', 'yellow')} {output.clean(text)}")


class _Row(NamedTuple):
    started: float
    step: str
    last_line: str = ""


class LiveTable(Lines):
    """On a terminal: a row for each job, with its step and its agent's last line, below what has finished."""

    def __init__(self, ledger: Ledger, *, several: bool) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__(ledger, several=several)
        self._rows: dict[str, _Row] = {}
        self._phases_seen: dict[str, int] = {}
        self.live = Live(
            console=Console(stderr=True),
            get_renderable=self._table,
            refresh_per_second=4,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def _write(self, text: str) -> None:
        from rich.text import Text

        with suppress(OSError):
            self.live.console.print(Text.from_ansi(text), soft_wrap=True)

    def step(self, packet: str, text: str) -> None:
        row = self._rows.get(packet)
        self._rows[packet] = _Row(row.started if row else time.monotonic(), output.one_line(text))
        if not self._several:
            super().step(packet, text)
        elif reason := self._newly_sent_back(packet):
            super().step(packet, f"sent back: {reason}")

    def _newly_sent_back(self, packet: str) -> str | None:
        """Why the packet went to FIXING, if it has since its last step."""
        history = charter.get_packet(self._ledger, packet).phase_history
        news = history[self._phases_seen.get(packet, len(history)) :]
        self._phases_seen[packet] = len(history)
        return next((entry.reason for entry in news if entry.phase == "FIXING"), None)

    def output(self, packet: str, text: str) -> None:
        if not self._several:
            super().output(packet, text)
        elif (row := self._rows.get(packet)) and (last := text.strip().rpartition("\n")[2]):
            self._rows[packet] = row._replace(last_line=output.one_line(output.plain(last[:500])))

    def finished(self, packet: str) -> None:
        self._rows.pop(packet, None)
        super().finished(packet)

    def _table(self) -> "Table":
        from rich.table import Column, Table
        from rich.text import Text

        wide = Column(ratio=1, no_wrap=True, overflow="ellipsis")
        table = Table.grid(Column(width=1), Column(width=12), Column(width=4), wide, padding=(0, 1), expand=True)
        frame = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(time.monotonic() * 4) % 10]
        for packet, row in list(self._rows.items()):
            doing = Text.assemble(row.step, "  ", (row.last_line, "dim"))
            table.add_row(Text(frame, "cyan"), Text(packet, "bold"), span(time.monotonic() - row.started), doing)
        return table


def _paint(text: str, style: str | None) -> str:
    return output.paint(text, style, err=True)


@contextmanager
def progress(ledger: Ledger, jobs: int = 1) -> Iterator[Observer]:
    if not output.coloured(err=True):
        yield Lines(ledger, several=jobs > 1)
        return
    table = LiveTable(ledger, several=jobs > 1)
    with table.live:
        yield table
