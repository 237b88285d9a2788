"""After any sequence of commands the cache is a replay, every move is legal, and the past is as it was seen."""

import shutil
import tempfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, rule

import charter
from charter.projections.fold import fold
from tests.harness.scripts import block
from tests.sql.agreement import assert_views_equal_folds
from tests.support import Repo

# Written out again from spec/lifecycle.md, so that the table in the code is held to something.
STOP = "FAILED BLOCKED CANCELLED PENDING"
LEGAL = {
    "PENDING": "ACCEPTED BLOCKED CANCELLED",
    "ACCEPTED": f"EXECUTING {STOP}",
    "EXECUTING": f"VERIFYING {STOP}",
    "VERIFYING": f"DONE FIXING {STOP}",
    "FIXING": f"EXECUTING {STOP}",
    "DONE": "CANCELLED",
    "FAILED": "PENDING VERIFYING CANCELLED",
    "BLOCKED": "PENDING VERIFYING CANCELLED",
    "CANCELLED": "PENDING",
}
AGENTS = [
    "date +%N > work",
    "true",
    "false",
    "date +%N >> charter.toml; sed -i 's/^[0-9]/#/' charter.toml",
    block(status="blocked", summary="Why?"),
    block(status="done", follow_up_packets=[{"instruction": "Held", "test_command": "true; true"}]),
]
statuses = st.sampled_from(["done", "done", "failed", "blocked"])


class History(RuleBasedStateMachine):
    packets = Bundle("packets")

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.repo = Repo.create(self.folder / "repo")
        self.ledger, self.seen = self.repo.ledger, {}

    def attempt(self, command, *args, **options):
        """A refusal is fine, if it wrote nothing about the packet's phase that the invariants then reject."""
        with suppress(charter.CharterError):
            command(self.ledger, *args, **options)

    @initialize(target=packets)
    def first(self):
        return self.repo.add("First", test_command="true")

    @rule(
        target=packets,
        after=st.lists(packets, max_size=2),
        test=st.sampled_from([None, "true", "false"]),
        priority=st.sampled_from(["P0", "P1", "P2"]),
    )
    def add(self, after, test, priority):
        return self.repo.add(
            after=after, test_command=test, priority=priority, complexity="simple", success_criteria=["A"]
        )

    @rule(packet=packets, after=st.lists(packets, max_size=2))
    def edit(self, packet, after):
        self.attempt(charter.edit, packet, after=after)

    @rule(packet=packets, command=st.sampled_from(["plan", "claim", "release", "cancel", "approve"]))
    def simple(self, packet, command):
        self.attempt(getattr(charter, command), packet)

    @rule(packet=packets, how=st.sampled_from([{}, {"keep": True, "note": "Try again"}, {"checks_only": True}]))
    def retry(self, packet, how):
        self.attempt(charter.retry, packet, **how)

    @rule(packet=packets, agent=st.sampled_from(AGENTS), worktree=st.booleans())
    def run(self, packet, agent, worktree):
        self.attempt(charter.run, packet, agent_command=agent, worktree=worktree)

    @rule(packet=packets, status=statuses, field=st.sampled_from(["request", "packet"]))
    def report(self, packet, status, field):
        self.attempt(charter.report, status=status, **{field: packet})

    def views(self, at=None):
        ledger = self.ledger
        return charter.work(ledger, all=True, at=at), charter.queue(ledger, at=at), charter.requests(ledger, at=at)

    @invariant()
    def the_cache_equals_a_replay_and_every_move_is_legal(self):
        replay = fold(event for command in self.ledger.log.segments.read() for event in command.events)
        assert self.ledger.read(lambda state: {each: state.packet(each) for each in replay.packets}) == replay.packets
        assert self.ledger.read(lambda s: {each: s.request(each) for each in s.request_ids()}) == replay.requests
        for packet in replay.packets.values():
            assert all(now[0] in LEGAL[then[0]].split() for then, now in pairwise(packet.history))
            assert not (packet.held and packet.phase == "PENDING")
        everything, queue, _ = self.seen[self.ledger.position().seq] = self.views()
        assert len(everything) == len(replay.packets)
        first_ready = next((packet.id for packet in queue if packet.ready), None)
        with suppress(charter.NothingReady):
            assert charter.next_packet(self.ledger).id == first_ready
            first_ready = None
        assert first_ready is None

    def teardown(self):
        try:
            assert {seq: self.views(at=seq) for seq in self.seen} == self.seen
            for seq in list(self.seen)[::-8]:
                assert_views_equal_folds(self.ledger, at=seq)
            charter.verify(self.ledger)
        finally:
            self.repo.close()
            shutil.rmtree(self.folder)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=4, stateful_step_count=25)
