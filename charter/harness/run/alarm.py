"""What wakes a waiting run: a job that ends, Ctrl-C, or another process's write to the ledger."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from charter.harness.context import Run


class Alarm:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._rings: SimpleQueue[None] = SimpleQueue()  # safe to use from a signal handler

    def ring(self) -> None:
        self._rings.put(None)

    def wait(self, seconds: float) -> None:
        with suppress(Empty):
            self._rings.get(timeout=max(0.01, seconds))

    @contextmanager
    def on_interrupts(self) -> Iterator[None]:
        """Ctrl-C sets a flag, so that it never lands in the middle of a write."""

        def interrupt(*_: object) -> None:
            self._run.interrupted = True
            self.ring()

        wanted = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # which it is under nohup
            wanted.append(signal.SIGHUP)
        is_main = threading.current_thread() is threading.main_thread()
        before = {each: signal.signal(each, interrupt) for each in wanted if is_main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def on_writes(self) -> Iterator[None]:
        stop = threading.Event()

        def listen() -> None:
            for _ in self._run.ledger.log.changes(stop):
                if self._rings.empty():
                    self.ring()

        listener = threading.Thread(target=listen, name="watch")
        listener.start()
        try:
            yield
        finally:
            stop.set()
            listener.join()
