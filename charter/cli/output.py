"""Printing. Stored text passes through `clean` or `one_line`, so that its control characters stay text."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain
from shutil import get_terminal_size

import msgspec

import charter
from charter import Ledger

Cell = str | tuple[str, str | None]  # text, or text and its style

NARROWEST = 12
MIN_EVENTS = 5000  # a shorter log is done before the bar could be drawn

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_BEYOND_JSON = "\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"  # C1 controls, line separators, direction overrides
_CONTROLS = f"[\x00-\x08\x0b-\x1f{_BEYOND_JSON}\ud800-\udfff]"


def say(text: str = "") -> None:
    sys.stdout.buffer.write(text.encode(errors="backslashreplace") + b"\n")


def note(text: str) -> None:
    """Progress and warnings, which never mix with a command's result."""
    sys.stdout.flush()
    sys.stderr.write(text + "\n")


def complain(message: str, hint: str) -> None:
    note(f"{paint('Error:', 'red', err=True)} {clean(message)}\n{paint('Hint:', 'cyan', err=True)} {clean(hint)}")


def emit(value: object) -> None:
    """The whole of a command's `--json` output."""
    text = msgspec.json.encode(value, enc_hook=os.fspath).decode()
    if not text.isascii() or "\x7f" in text:
        text = re.sub(f"[{_BEYOND_JSON}]", lambda match: f"\\u{ord(match[0]):04x}", text)
    say(msgspec.json.format(text, indent=2) if sys.stdout.isatty() else text)


def verbatim(text: str) -> None:
    """A prompt or a diff: exact in a pipe, where a program needs its bytes, and cleaned on a terminal."""
    sys.stdout.buffer.write((clean(text) if sys.stdout.isatty() else text).encode())


def clean(text: str) -> str:
    if text.isprintable():
        return text
    return re.sub(_CONTROLS, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str) -> str:
    """Without another program's colours, which `clean` would show as escaped text."""
    return re.sub("\x1b\\[[0-9;]*m", "", text)


def one_line(text: str) -> str:
    return text if text.isprintable() else clean(" ".join(text.split()))


def some_lines(texts: Sequence[str], limit: int) -> str:
    """The first few, one a line, and how many more there are."""
    more = [f"and {len(texts) - limit:,} more"] if texts[limit:] else []
    return "\n".join([*map(one_line, texts[:limit]), *more])


def coloured(*, err: bool = False) -> bool:
    stream = sys.stderr if err else sys.stdout
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str | None, *, err: bool = False) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and text and coloured(err=err) else text


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(char) else 2 if east_asian_width(char) in "WF" else 1 for char in text)


def clip(text: str, columns: int) -> str:
    if width(text) <= columns:
        return text
    text = text[: columns - 1]
    while width(text) >= columns:
        text = text[:-1]
    return text + "…"


def table_lines(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, flexible: Sequence[int] = ()) -> list[str]:
    """Aligned lines, the header first. On a terminal the `flexible` columns shrink to fit. Empty columns go."""
    cells = list(rows)
    shown = [index for index in range(len(headers)) if not cells or any(_styled(row[index])[0] for row in cells)]
    header, *body = ([row[index] for index in shown] for row in [[(each, "dim") for each in headers], *cells])
    return list(aligned([header, *body], flexible=[shown.index(index) for index in flexible if index in shown]))


def aligned(
    rows: Sequence[Sequence[Cell]],
    later: Iterable[Sequence[Cell]] = (),
    *,
    flexible: Sequence[int] = (),
    right: Sequence[int] = (),
    on_screen: bool = True,
) -> Iterator[str]:
    """A line for each row. The widths come from `rows`, so that the `later` ones can stream."""
    first = [[_styled(cell) for cell in row] for row in rows]
    whole = [max(width(text) for text, _ in column) for column in zip(*first, strict=True)]
    widths = list(whole)
    if flexible and on_screen and sys.stdout.isatty():
        room = get_terminal_size().columns - 2 * (len(widths) - 1)
        for limit in range(max(room, NARROWEST), NARROWEST - 1, -1):
            widths = [min(size, limit) if index in flexible else size for index, size in enumerate(whole)]
            if sum(widths) <= room:
                break
    for row in chain(first, ([_styled(cell) for cell in row] for row in later)):
        parts = []
        for index, (text, style) in enumerate(row):
            text = clip(text, widths[index]) if widths[index] < whole[index] else text
            painted, gap = paint(text, style if on_screen else None), " " * (widths[index] - width(text))
            parts.append(gap + painted if index in right else painted + gap)
        yield "  ".join(parts).rstrip()


def _styled(cell: Cell) -> tuple[str, str | None]:
    return (one_line(cell), None) if isinstance(cell, str) else (one_line(cell[0]), cell[1])


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, flexible: Sequence[int] = ()) -> None:
    say("\n".join(table_lines(headers, rows, flexible=flexible)))


def fields(pairs: Iterable[tuple[str, Cell | None]]) -> None:
    """Labelled values, one a line. Empty ones are left out."""
    cells = [(label, (value, None) if isinstance(value, str) else value) for label, value in pairs if value]
    size = max((len(label) for label, _ in cells), default=0)
    for label, (text, style) in cells:
        text = clean(text).replace("\n", "\n" + " " * (size + 2))
        say(f"{paint(label.ljust(size), 'dim')}  {paint(text, style)}")


def heading(text: str) -> None:
    say("\n" + paint(text, "bold"))


def remaining(shown: int, total: int) -> None:
    if total > shown:
        say(paint(f"... and {total - shown:,} more. --limit 0 shows all.", "dim"))


@contextmanager
def log_progress(ledger: Ledger, title: str) -> Iterator[Callable[[int], None] | None]:
    """Yields what to call with each seq reached, or None if nobody is watching."""
    head_seq = charter.ledger_facts(ledger).head_seq
    if not sys.stderr.isatty() or (head_seq is not None and head_seq < MIN_EVENTS):
        yield None
        return
    with ExitStack() as stack:

        @cache
        def bar() -> Callable[[int], None]:
            """Drawn at the first call, since there may be nothing to do."""
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            shown = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            task = stack.enter_context(shown).add_task(title, total=head_seq)
            return lambda seq: shown.update(task, completed=seq)

        yield lambda seq: bar()(seq)
