"""What a run shows while it works. All of it goes to stderr."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

import charter
from charter import Ledger, Observer
from charter.cli import output
from charter.presentation.labels import reason_of, span, state_of
from charter.presentation.proofs import with_proof

if TYPE_CHECKING:
    from rich.table import Table


class Lines(Observer):
    """A line for each thing that happens. With several jobs, an agent's lines start with its packet's id."""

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
