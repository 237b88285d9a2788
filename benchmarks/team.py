"""A shared ledger on PostgreSQL servers that this starts on loopback, with fsync on. Every host is on this machine.

The two trials raise AssertionError if a promise is broken. The tests run them in short forms.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles
from unittest import mock

import charter
from benchmarks.figures import CHARTER, Row, Stopwatch, run_once, typical
from benchmarks.history import big_ledger
from benchmarks.suite import Part
from charter.projections.state import Selection
from tests.postgres.hosts import TARGET, Team, files_of, output_of
from tests.postgres.servers import ADMIN, HOST, Proxy, Server, programs
from tests.support import Repo, wait_until

WRITERS = 32
WRITING_SECONDS = 5


def _isolated(measure: Callable[[Path, Server], Row | list[Row]]) -> Part:
    """A part that has a server of its own, and none of this user's settings."""

    def part(folder: Path) -> Row | list[Row]:
        if programs() is None:
            return Row("A shared ledger", "skipped: PostgreSQL's server is not installed")
        (folder / "gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
        variables = {
            name: value for name, value in os.environ.items() if not name.startswith(("PG", "CHARTER_", "GIT_"))
        }
        variables["GIT_CONFIG_GLOBAL"] = str(folder / "gitconfig")
        with mock.patch.dict(os.environ, variables, clear=True), Server() as server:
            return measure(folder / "team", server)

    return part


def writers(folder: Path, server: Server, hosts: int) -> Row:
    """Processes that each add one packet after another. With a mirror each, all of them fold every command."""
    context = multiprocessing.get_context("spawn")
    with Team(folder, server.new_ledger()) as team, context.Manager() as manager, context.Pool(WRITERS) as pool:
        mirrors, start = [team.join() for _ in range(hosts)], manager.Barrier(WRITERS)
        times = pool.starmap(_write, [(mirrors[n % hosts].path, start) for n in range(WRITERS)], chunksize=1)
        waits = [end - begin for own in times for begin, end in own]
        rate = len(waits) / (max(own[-1][1] for own in times) - min(own[0][0] for own in times))
        assert charter.verify(team.first.ledger).packets == len(waits) + WRITERS
        assert all(files_of(each) == files_of(team.first) for each in mirrors)
    latency = f"median {median(waits) * 1000:.0f} ms, 99th percentile {quantiles(waits, n=100)[-1] * 1000:.0f} ms"
    where = "one mirror" if hosts == 1 else "a mirror each"
    return Row(f"{WRITERS} writers, {where}", f"{rate:,.0f} commands a second; {latency}", "300 a second", rate >= 300)


def _write(path: Path, start: threading.Barrier) -> list[tuple[float, float]]:
    with charter.open(path) as ledger:
        charter.add(ledger, "Connect, and load the code")
        start.wait()
        times, deadline = [], time.time() + WRITING_SECONDS
        while (begin := time.time()) < deadline:
            charter.add(ledger, f"Packet {len(times)} of writer {os.getpid()}", test_command="pytest -q")
            times.append((begin, time.time()))
    return times


def one_command(folder: Path, server: Server) -> Row:
    with Team(folder, server.new_ledger()) as team:
        local = Repo.create(folder / "local")
        costs = [[run_once([CHARTER, "add", "x"], each.path) for each in (team.first, local)] for _ in range(9)]
    shared, alone = (typical(each).seconds * 1000 for each in zip(*costs, strict=True))
    return Row("`charter add`, a whole process", f"{shared:.0f} ms shared, {alone:.0f} ms local")


def joining(folder: Path, server: Server) -> list[Row]:
    url, first, newcomer = server.new_ledger(), Repo(folder / "first"), Repo.create(folder / "newcomer")
    big_ledger(first.path)
    upload, join = (run_once([CHARTER, "remote", "set", url], each.path) for each in (first, newcomer))
    events = newcomer.ledger.position().seq
    assert events > 1 and files_of(newcomer) == files_of(first)
    first.close(), newcomer.close()
    joined = f"{join.seconds:.1f} s, {join.megabytes:.0f} MB"
    return [
        Row(f"Upload {events:,} events", f"{upload.seconds:.1f} s, {upload.megabytes:.0f} MB"),
        Row(f"A new host joins {events:,} events, and folds them", joined, "60 s", join.seconds < 60),
    ]


def three_workers(folder: Path, server: Server, packets: int, lease_seconds: float) -> Row:
    """Each fault strikes a worker whose agent is at work. Every fifth packet needs the file of the one before."""
    settings = f"lease_seconds = {lease_seconds}\n"
    with Team(folder, server.new_ledger(), settings) as team, Proxy(server) as proxy, Stopwatch() as watch:
        lead, killed, cut_off, steady = team.first, team.join(), team.join(port=proxy.port), team.join()
        ids: list[str] = []

        def queue(count: int) -> None:
            for _ in range(count):
                after = ids[-1:] if len(ids) % 5 == 4 else []
                ids.append(lead.add("Make a file", after=after, test_command=f"test -f {(after or ['README.md'])[0]}"))

        def start(host: Repo):
            mark = f"echo $CHARTER_REQUEST_ID > {host.path}.hold; mv {host.path}.hold {host.path}.held"
            held = f"if test -f {host.path}.hold; then {mark}; sleep 600; fi"
            return team.start_worker(host, f'echo "$CHARTER_REQUEST_ID" >> "$CHARTER_PACKET_ID"; {held}')

        def catch_at_work(host: Repo) -> str:
            Path(f"{host.path}.hold").touch()
            while not Path(f"{host.path}.held").exists():
                queue(0 if count("PENDING") else 1)
                time.sleep(0.05)
            return Path(f"{host.path}.held").read_text().strip()

        def count(phase: str) -> int:
            assert all(worker.poll() is None for worker in workers), [output_of(each) for each in team.hosts[1:]]
            return lead.ledger.read(lambda state: state.count(Selection(phases=(phase,))))

        def reach(share: float) -> None:
            wait_until(lambda: count("DONE") >= int(len(ids) * share), seconds=60 + 10 * packets)

        workers = [start(each) for each in (killed, cut_off, steady)]
        queue(packets)
        reach(0.2)
        server.stop(crash=True)
        server.start()
        reach(0.4)
        struck = [catch_at_work(killed)]
        workers.pop(0).kill()
        struck.append(catch_at_work(cut_off))
        proxy.cut()
        wait_until(lambda: all(charter.get_request(lead.ledger, each).status == "interrupted" for each in struck), 120)
        proxy.mend()
        workers.append(start(killed))  # its recovery ends the agent that was left, and records its edits
        wait_until(lambda: "Going on as" in output_of(cut_off) and "Recovered" in output_of(killed), 120)
        wait_until(lambda: all(charter.get_request(lead.ledger, each).tree for each in struck), 120)
        reach(1)
        for worker in workers:
            worker.send_signal(signal.SIGINT)
        assert [worker.wait(60) for worker in workers] == [130] * 3

        assert sorted(team.landed()) == sorted(ids), "each packet has exactly one commit on the target"
        assert set(ids) <= set(team.origin.git("ls-tree", "--name-only", TARGET).split())
        assert all(files_of(each) == files_of(lead) for each in team.hosts)
        assert Counter(event["packet"] for event in lead.events("landing.finished")) == Counter(ids)
        assert all(lead.packet(each).verified for each in ids)
        started, recorded = ({e["request"] for e in lead.events(kind)} for kind in ("request.started", "tree.recorded"))
        assert started <= recorded, "no agent's edits are lost"
        audit = charter.verify(steady.ledger)
    return Row(
        f"3 workers, {len(ids)} packets: a server crash, a kill, and a cut past a {lease_seconds:g} s lease",
        f"{watch.seconds:.0f} s; each landed once in {len(started)} attempts; 4 equal mirrors of {audit.seq:,} events",
        "each landed once",
        True,
    )


def promotion(folder: Path, commands: int) -> Row:
    """Three hosts write without pause. The primary crashes after `commands`, and they write as many again."""
    with Server() as primary, Server(standby_of=primary) as standby:
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.sql("SELECT pg_reload_conf()")
        wait_until(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        url = f"postgresql://{ADMIN}@{HOST}:{primary.port},{HOST}:{standby.port}/postgres"
        acknowledged: list[tuple[float, str]] = []
        refused: list[str] = []
        stop = threading.Event()

        def write(host: Repo) -> None:
            while not stop.is_set():
                text = os.urandom(8).hex()
                try:
                    host.add(text)
                    acknowledged.append((time.monotonic(), text))
                except charter.CharterError as error:
                    assert error.code == "remote_unreachable", error.message
                    refused.append(text)
                    stop.wait(0.02)

        with Team(folder, url) as team, ThreadPoolExecutor() as pool:
            running = [pool.submit(write, host) for host in (team.first, team.join(), team.join())]
            try:
                wait_until(lambda: len(acknowledged) >= commands)
                primary.stop(crash=True)
                before = len(acknowledged)
                assert standby.sql("SELECT pg_promote()") == [(True,)]
                wait_until(lambda: len(acknowledged) >= before + commands)
            finally:
                stop.set()
            for each in running:
                each.result()
            newcomer = team.join()  # it has only the standby's word
            assert all(files_of(each) == files_of(newcomer) for each in team.hosts)
            stored = [event["work"]["instruction"] for event in newcomer.events("packet.created")]
            assert sorted(stored) == sorted(text for _, text in acknowledged), "all once, and none that was refused"
    moments = sorted(moment for moment, _ in acknowledged)
    pause = max(later - earlier for earlier, later in pairwise(moments))
    measured = f"0 of {len(stored):,} acknowledged commands lost or doubled; writes paused {pause:.1f} s"
    return Row("Promotion of a synchronous standby under 3 writers", measured, "none lost", True)


PARTS = {
    "one-host": _isolated(partial(writers, hosts=1)),
    "many-hosts": _isolated(partial(writers, hosts=WRITERS)),
    "one-command": _isolated(one_command),
    "workers": _isolated(partial(three_workers, packets=100, lease_seconds=10)),
    "promotion": _isolated(lambda folder, _: promotion(folder, commands=500)),
    "joining": _isolated(joining),
}
