"""The merge train's decisions, as tables and under seeded simulation."""

import random

import pytest

from charter.rules.train import Batch, Halve, LandBatch, Line, SendBack, Waiting, front_step, next_batch, standing_of

RESULTS = {"+": True, "-": False, "?": None}


def line_of(waiting, batches="", suspects=""):
    """`A` may not share a run, `#` has hidden tests, and "ab+ c?" is a batch that passed and one that runs."""
    return Line(
        [Waiting(name, may_share=not name.isupper(), has_hidden_tests=name == "#") for name in waiting],
        [Batch(tuple(word[:-1]), RESULTS[word[-1]]) for word in batches.split()],
        tuple(suspects),
    )


@pytest.mark.parametrize(
    ("waiting", "batches", "suspects", "slots", "expected"),
    [
        ("", "", "", None, None),
        ("abc", "", "", None, "a"),
        ("abc", "a? b?", "", None, "c"),
        ("abc", "a? b-", "", None, "c"),
        ("abc", "a? b? c?", "", None, None),
        ("#b", "#?", "", None, None),
        ("a#c", "a? #-", "", None, "c"),
        ("abc", "", "", 1, "abc"),
        ("abc", "a?", "", 1, None),
        ("abc", "a?", "", 2, "bc"),
        ("abc", "a+", "", 1, "bc"),
        ("abCd", "", "", 1, "ab"),
        ("Abc", "", "", 1, "A"),
        ("ab#d", "", "", 1, "ab"),
        ("abcd", "a? bc-", "", 3, None),
        ("abcdef", "", "abcd", 1, "ab"),
        ("abcdef", "ab?", "abcd", 2, "c"),
        ("abc", "", "a", 1, "a"),
        ("abc", "a?", "a", 2, None),
    ],
)
def test_what_is_checked_next(waiting, batches, suspects, slots, expected):
    assert next_batch(line_of(waiting, batches, suspects), slots) == (tuple(expected) if expected else None)


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ("", None),
        ("a? b+", None),
        ("a? b-", None),
        ("a+ b-", LandBatch),
        ("ab+", LandBatch),
        ("a- b+", SendBack),
        ("ab-", Halve),
    ],
)
def test_only_the_front_acts(batches, expected):
    step = front_step(line_of("ab", batches))
    assert (step and type(step)) == expected


def test_those_behind_a_failure_are_tried_without_it():
    line = line_of("abc", "a? b? c+")
    line.finish(line.batches[1], failed="b")
    line.begin(next_batch(line, None))
    assert [each.packets for each in line.beneath(line.batch_of("c"))] == [("a",)]


def test_a_batch_that_left_a_failure_out_outlives_its_leaving():
    line = line_of("ab", "a- b+")
    line.leave("a")
    assert isinstance(front_step(line), LandBatch)


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ("a?", "waits to be checked, behind a"),
        ("a? b? c?", "being checked on top of a, b"),
        ("abc?", "being checked together with a, b"),
        ("a? b- c+", "passed, and lands after a"),
        ("a? b+ c-", "did not pass, and waits to see if a lands"),
    ],
)
def test_a_standing_in_words(batches, expected):
    assert standing_of(line_of("abc", batches), "c").sentence() == expected


def test_the_front_of_the_line_waits_behind_nobody():
    assert standing_of(line_of("a", ""), "a").sentence() == "waits to be checked"


class World:
    """Packets arrive, checks end in any order, and things go wrong. A tree is the set of the packets in it."""

    def __init__(self, seed, slots, packets=24, bad=0.15, mishaps=0.06, flaky=0.05):
        self.random = random.Random(seed)
        self.slots, self.mishaps, self.flaky = slots, mishaps, flaky
        self.coming = [f"p{number}" for number in range(packets)]
        self.all = set(self.coming)
        self.bad = {each for each in self.coming if self.random.random() < bad}
        self.clash = set(self.random.sample(self.coming, 2)) if mishaps else None  # each passes without the other
        self.line = Line()
        self.target, self.landed, self.cancelled = frozenset(), [], set()
        self.trees, self.results, self.blamed, self.runs = {}, [], [], 0

    def is_green(self, tree):
        return not tree & self.bad and not (self.clash and self.clash <= tree)

    def play(self):
        for _ in range(20_000):
            if not self.coming and not self.line.waiting:
                return self
            while check := next_batch(self.line, self.slots):
                self.line.begin(check)
                batch = self.line.batches[-1]
                self.trees[batch] = self.target | {
                    name for each in (*self.line.beneath(batch), batch) for name in each.packets
                }
            assert self.slots is None or len(self.running()) <= self.slots
            is_mishap = self.random.random() < self.mishaps
            self.mishap() if is_mishap else self.random.choice([self.arrive, self.end_a_check, self.act])()
        raise AssertionError("the train is stuck")

    def running(self):
        return [batch for batch in self.line.batches if batch.passed is None]

    def arrive(self):
        for _ in range(min(len(self.coming), self.random.randint(1, 8))):
            is_special = [self.random.random() < self.mishaps for _ in range(2)]
            self.line.waiting.append(Waiting(self.coming.pop(0), not is_special[0], is_special[1]))

    def end_a_check(self):
        if running := self.running():
            batch = self.random.choice(running)
            passed = self.is_green(self.trees[batch]) and self.random.random() >= self.flaky
            self.results.append((self.trees[batch], passed))
            self.runs += 1
            self.line.finish(batch, failed=() if passed else batch.packets)

    def act(self):
        match front_step(self.line):
            case Halve(batch):
                self.line.halve(batch)
            case LandBatch(batch):
                tree = self.target | set(batch.packets)
                assert (tree, True) in self.results, "the target moved to a tree that had not passed"
                self.target = tree
                self.landed += batch.packets
                self.line.landed(batch)
            case SendBack(packet):
                tree = self.target | {packet}
                assert (tree, False) in self.results, "it was blamed without failing on top of the target"
                self.blamed.append((packet, self.is_green(tree)))
                self.bad.discard(packet)
                self.clash = None if self.clash and self.clash <= tree else self.clash
                self.line.leave(packet)
                self.coming.append(packet)

    def mishap(self):
        waiting, batches = [each.packet for each in self.line.waiting], self.line.batches
        kind = self.random.choice(["cancel", "crash", "overtaken", "own_objection"])
        if kind == "cancel" and waiting:
            self.cancelled.add(packet := self.random.choice(waiting))
            self.line.leave(packet)
        elif kind == "crash":
            self.coming += waiting
            self.line = Line()
        elif kind == "overtaken":
            self.target |= {f"other{len(self.target)}"}
            self.line.start_over()
        elif shared := [batch for batch in batches if len(batch.packets) > 1 and batch.passed is None]:
            self.line.single_out(shared[0], [self.random.choice(shared[0].packets)])


@pytest.mark.parametrize("slots", [None, 1, 3])
def test_whatever_happens_each_packet_lands_once_on_a_checked_tree(slots):
    for seed in range(150):
        world = World(seed, slots).play()
        assert sorted(world.landed) == sorted(world.all - world.cancelled), seed


@pytest.mark.parametrize("slots", [None, 1, 3])
def test_with_steady_checks_only_the_guilty_are_sent_back(slots):
    for seed in range(100):
        world = World(seed, slots, flaky=0).play()
        assert [packet for packet, was_green in world.blamed if was_green] == [], seed


def test_one_bad_packet_in_a_batch_costs_a_run_for_each_halving():
    for guilty in range(32):
        world = World(0, 1, packets=32, bad=0, mishaps=0, flaky=0)
        world.bad = {f"p{guilty}"}
        world.line.waiting, world.coming = [Waiting(each) for each in world.coming], []
        assert world.play().runs <= 1 + 5 + 1 + 2, guilty  # the batch, its halvings, the suspect alone, and the rest
