"""The board at 100,000 packets: how long each view takes to answer over HTTP, and what it costs a writer."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles
from threading import Event, Thread
from urllib.request import urlopen

import charter
from benchmarks.figures import CHARTER, ENVIRONMENT, Row, Stopwatch
from benchmarks.history import big_ledger
from charter.events.packets import PhaseChanged
from charter.ledger.core import Ledger

LIMIT_MS = 200
ROUNDS = 15
WRITES = 300
BACKLOG = 2000


def measure(scratch: Path) -> list[Row]:
    path = big_ledger(scratch / "project")
    with charter.open(path) as ledger, serving(path) as url:
        return [*_views(ledger, url), _writer(ledger, url)]


@contextmanager
def serving(path: Path) -> Iterator[str]:
    command = [CHARTER, "board", "--port", "0"]
    with subprocess.Popen(command, cwd=path, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def _ask(url: str, view: str) -> float:
    """The milliseconds to get a view's whole answer."""
    name, _, query = view.partition("?")
    with Stopwatch() as watch, urlopen(f"{url.replace('/?', f'/api/{name}?')}&{query}") as response:
        response.read()
    return watch.seconds * 1000


def _views(ledger: Ledger, url: str) -> Iterator[Row]:
    def timed(name: str, view: str) -> Row:
        times = [_ask(url, view) for _ in range(ROUNDS)]
        figure = f"{median(times):.0f} ms, slowest {max(times):.0f} ms"
        return Row(name[0].upper() + name[1:], figure, f"under {LIMIT_MS} ms", median(times) < LIMIT_MS)

    last, packet = ledger.position().seq, charter.work(ledger, status="failed", limit=1)[0].id
    yield timed("the review", "review")
    yield timed("all lanes", "board")
    yield timed("a search", "board?search=module+4242")
    yield timed("page 1,000 of DONE", "board?status=done&page=1000")
    yield timed("the graph", "graph")
    yield timed("a packet with its diff", f"packet?id={packet}&tab=diff")
    yield timed("spec coverage", "specs")
    yield timed("all lanes, replayed to the middle", f"board?at={last // 2}")
    yield timed("a search, replayed to near the end", f"board?search=jwt&at={last - 100}")
    yield Row("The first charts after a start, with a cold SQL cache", f"{_ask(url, 'charts') / 1000:.1f} s")
    yield timed("the charts from then on", "charts")
    yield Row("The charts, replayed to the middle", f"{_ask(url, f'charts?at={last // 2}') / 1000:.1f} s")
    queued = charter.queue(ledger, limit=BACKLOG)
    ledger.transact(lambda _: [PhaseChanged(packet=each.id, phase="CANCELLED", reason="cancelled") for each in queued])
    yield timed(f"all lanes, replayed to before {BACKLOG:,} open packets changed", f"board?at={last}")


def _writer(ledger: Ledger, url: str) -> Row:
    """Each write is timed once with an idle board and once with one that is asked without pause, in turns."""
    asking, stop, middle = Event(), Event(), ledger.position().seq // 2

    def browse() -> None:
        for view in cycle(("review", "board?search=jwt", "graph", f"board?at={middle}")):
            asking.wait()
            if stop.is_set():
                return
            _ask(url, view)

    reader = Thread(target=browse)
    reader.start()
    idle: list[float] = []
    busy: list[float] = []
    add = partial(charter.add, ledger, "One more")
    for switch, times in [(asking.clear, idle), (asking.set, busy)] * 5:
        switch()
        time.sleep(0.3)
        for _ in range(WRITES // 5):
            with Stopwatch() as watch:
                add()
            times.append(watch.seconds * 1000)
            time.sleep(0.01)
    stop.set()
    reader.join()
    alone, beside = (f"{median(each):.1f} ms (95%: {quantiles(each, n=20)[-1]:.1f})" for each in (idle, busy))
    ratio = median(busy) / median(idle)
    return Row(
        "An add beside a busy board, against an idle one", f"{beside} against {alone}", "under 1.5x", ratio < 1.5
    )


PARTS = {"all": measure}
