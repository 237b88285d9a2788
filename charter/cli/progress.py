"""A progress bar for a pass over the log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import charter
from charter import Ledger

MIN_EVENTS = 5000  # a shorter log is done before the bar could be drawn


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
