"""A run's sign of life: a kernel lock on a local ledger, and a lease on a shared one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from charter.ledger.core import Ledger


@contextmanager
def alive(ledger: Ledger, run: str, tag: str, is_interrupted: Callable[[], bool]) -> Iterator[None]:
    """Inside, the run owns its claims. If its lease lapses, the processes with its tag are ended."""
    with ledger.log.alive(run, ledger.config.lease_seconds, is_interrupted):
        over = threading.Event()
        if ledger.log.remote:
            threading.Thread(target=_enforce, args=(ledger, run, tag, over), daemon=True).start()
        try:
            yield
        finally:
            over.set()


def _enforce(ledger: Ledger, run: str, tag: str, over: threading.Event) -> None:
    """This has a thread of its own, since the jobs' threads may be waiting on a silent network."""
    from charter.harness.process.supervised import end_processes

    while not over.wait(0.1):
        if not ledger.log.holds_lease(run):
            end_processes(lambda each: each.startswith(f"{tag}:"))
            return
