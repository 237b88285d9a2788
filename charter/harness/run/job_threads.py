"""The jobs that are running, each in a thread of its own."""

import threading
from collections.abc import Callable

from charter.events.errors import CharterError
from charter.harness.context import Run


class JobThreads:
    def __init__(self, run: Run, on_end: Callable[[], None]) -> None:
        self._run = run
        self._on_end = on_end
        self._threads: dict[str, threading.Thread] = {}
        self.bug: BaseException | None = None  # what a job raised that is no CharterError

    def __len__(self) -> int:
        return len(self._threads)

    def __contains__(self, packet_id: object) -> bool:
        return packet_id in self._threads

    def packets(self) -> list[str]:
        return list(self._threads)

    def start(self, packet_id: str, work: Callable[[], None]) -> None:
        thread = self._threads[packet_id] = threading.Thread(target=self._work, args=(packet_id, work), name=packet_id)
        thread.start()

    def join(self) -> None:
        for thread in list(self._threads.values()):
            thread.join()

    def _work(self, packet_id: str, work: Callable[[], None]) -> None:
        try:
            work()
        except CharterError as error:
            self._run.halt(error)
        except BaseException as error:
            self.bug = error
            self._run.interrupted = True
        finally:
            del self._threads[packet_id]
            self._on_end()
