"""Many real writers, killed with SIGKILL at seeded moments, and then an audit. `make soak` runs the long form."""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import charter

# Each command adds three packets with one name. An id is printed only once its command is acknowledged.
WRITER = """
import os, charter, charter.events.log
from charter import add_many, cancel  # now, or most kills would strike an import
charter.events.log.SEGMENT_BYTES = 1 << 20
ledger = charter.open(is_agent=True)
while True:
    name = os.urandom(8).hex()
    ids = add_many(ledger, [{"instruction": name + " long" * 2000 * (name < "1")}] * 3)
    os.write(1, " ".join(ids).encode() + b"\\n")
    cancel(ledger, ids[0])
"""


class Result(NamedTuple):
    kills: int
    events: int
    acknowledged: int
    lost: int
    halves: int
    tails_cut: int


def soak(path, kills, writers, seed=1):
    path.mkdir(parents=True)
    charter.init(path).close()
    rng, acknowledged = random.Random(seed), []

    def start():
        return subprocess.Popen([sys.executable, "-c", WRITER], cwd=path, stdout=subprocess.PIPE, bufsize=0)

    def kill(writer):
        writer.kill()
        acknowledged.extend(writer.communicate()[0].split())
        assert writer.returncode == -9, "a writer failed by itself"

    running = [start() for _ in range(writers)]
    try:
        for _ in range(kills):
            acknowledged.extend(running[0].stdout.readline().split())  # it has begun to write
            time.sleep(rng.uniform(0, 0.02))
            kill(running.pop(0))
            running.append(start())
    finally:
        for writer in running:
            kill(writer)
    with charter.open(path) as ledger:
        audit, packets = charter.verify(ledger), charter.work(ledger, all=True)
    lost = {each.decode() for each in acknowledged} - {packet.id for packet in packets}
    halves = sum(count != 3 for count in Counter(packet.instruction for packet in packets).values())
    return Result(kills, audit.seq, len(acknowledged), len(lost), halves, len(list(path.glob(".charter/tails/*"))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(result := soak(Path(scratch, "soak"), kills=1000, writers=8))
    sys.exit(1 if result.lost or result.halves else 0)
