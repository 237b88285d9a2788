"""A progress bar for a pass over the log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from charter.ledger.core import Ledger

MIN_EVENTS = 5000  # a shorter log is done before the bar could be drawn


@contextmanager
def log_progress(ledger: Ledger, title: str) -> Iterator[Callable[[int], None] | None]:
    """Yields what to call with each seq reached, or None if nobody is watching."""
    head = ledger.log.segments.head()
    if not sys.stderr.isatty() or (head and head.seq < MIN_EVENTS):
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=head.seq if head else None)
        yield lambda seq: bar.update(task, completed=seq)
