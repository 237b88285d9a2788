"""Real processes racing on one ledger."""

import subprocess
import sys
import threading

import charter
from charter.events import disk
from tests.ledger import soak

# The command line's own entry point, many times in one process, which spares only Python's start-up.
ADDS = """
from charter.cli.app import run
for n in range(12):
    assert run(["add", f"Packet {n}"]) == 0
"""
CLAIMS = """
import contextlib, io, sys
from charter.cli.app import run
for line in sys.stdin:
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())), contextlib.redirect_stderr(io.StringIO()):
        status = run(["claim", line.strip()])
    print(status, flush=True)
"""


def python(repo, program):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", program], cwd=repo.path, text=True, bufsize=1, **pipes)


def test_6_processes_add_12_packets_each(repo):
    writers = [python(repo, ADDS) for _ in range(6)]
    printed = [line for writer in writers for line in writer.communicate()[0].split()]
    assert len(set(printed)) == 72
    assert {packet.id for packet in charter.queue(repo.ledger)} == set(printed)
    assert charter.verify(repo.ledger).seq == 73


def test_4_processes_claim_one_packet_25_times(repo):
    racers = [python(repo, CLAIMS) for _ in range(4)]
    for packet in charter.add_many(repo.ledger, [{"instruction": "Race"}] * 25):
        for racer in racers:
            racer.stdin.write(packet + "\n")
        assert sorted(int(racer.stdout.readline()) for racer in racers) == [0] + [1] * 3
    assert [racer.communicate()[0] for racer in racers] == [""] * 4
    assert len(repo.events("packet.claimed")) == 25


def test_a_writer_goes_on_while_50_readers_and_a_query_are_under_way(repo):
    repo.add()
    inside, written, seen = threading.Barrier(51), threading.Event(), []

    def linger(state):
        inside.wait(60)
        assert written.wait(60)
        return state.position.seq

    def read():
        with charter.open(repo.path) as ledger:
            seen.append(ledger.read(linger))

    readers = [threading.Thread(target=read) for _ in range(50)]
    query = repo.start("sql", "select * from events, range(100000000)", "--format", "csv")
    try:
        for reader in readers:
            reader.start()
        inside.wait(60)
        query.stdout.readline()
        repo.run("add", "Written meanwhile")
        assert query.poll() is None
    finally:
        written.set()
        query.kill()
        query.communicate()
    for reader in readers:
        reader.join()
    assert seen == [2] * 50


def test_readers_do_not_wait_for_a_writer(repo):
    packet = repo.add()
    with disk.Lock(repo.ledger.log.lock_path):
        assert packet in repo.run("queue").stdout


def test_a_short_soak(tmp_path):
    result = soak.soak(tmp_path / "soak", kills=5, writers=3)
    assert result.acknowledged > 0 and result.lost == result.halves == 0
