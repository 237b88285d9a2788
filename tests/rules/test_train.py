"""The merge train's decisions, as tables and under seeded simulation."""

import random

import pytest

from charter.rules.train import Car, Check, Halve, Land, Line, SendBack, Trial, front_step, next_check, place_of

RESULTS = {"+": True, "-": False, "?": None}


def line_of(cars, trials="", suspects=""):
    """`A` may not share a run, `#` has hidden tests, and "ab+ c?" is a trial that passed and one that runs."""
    return Line(
        [Car(name, may_share=not name.isupper(), has_hidden_tests=name == "#") for name in cars],
        [Trial(tuple(word[:-1]), RESULTS[word[-1]]) for word in trials.split()],
        tuple(suspects),
    )


@pytest.mark.parametrize(
    ("cars", "trials", "suspects", "slots", "expected"),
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
def test_what_is_checked_next(cars, trials, suspects, slots, expected):
    assert next_check(line_of(cars, trials, suspects), slots) == (Check(tuple(expected)) if expected else None)


@pytest.mark.parametrize(
    ("trials", "expected"),
    [("", None), ("a? b+", None), ("a? b-", None), ("a+ b-", Land), ("ab+", Land), ("a- b+", SendBack), ("ab-", Halve)],
)
def test_only_the_front_acts(trials, expected):
    step = front_step(line_of("ab", trials))
    assert (step and type(step)) == expected


def test_those_behind_a_failure_are_tried_without_it():
    line = line_of("abc", "a? b? c+")
    line.finish(line.trials[1], passed=False)
    line.begin(next_check(line, None))
    assert line.beneath(line.trial_of("c")) == ["a"]


def test_a_trial_that_left_a_failure_out_outlives_its_leaving():
    line = line_of("ab", "a- b+")
    line.leave("a")
    assert isinstance(front_step(line), Land)


@pytest.mark.parametrize(
    ("trials", "expected"),
    [
        ("a?", "waits to be checked, behind a"),
        ("a? b? c?", "being checked on top of a, b"),
        ("abc?", "being checked together with a, b"),
        ("a? b- c+", "passed, and lands after a"),
        ("a? b+ c-", "did not pass, and waits to see if a lands"),
    ],
)
def test_a_place_in_words(trials, expected):
    assert place_of(line_of("abc", trials), "c").sentence() == expected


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
            if not self.coming and not self.line.cars:
                return self
            while check := next_check(self.line, self.slots):
                self.line.begin(check)
                trial = self.line.trials[-1]
                self.trees[trial] = self.target | {*self.line.beneath(trial), *trial.packets}
            assert self.slots is None or len(self.running()) <= self.slots
            is_mishap = self.random.random() < self.mishaps
            self.mishap() if is_mishap else self.random.choice([self.arrive, self.end_a_check, self.act])()
        raise AssertionError("the train is stuck")

    def running(self):
        return [trial for trial in self.line.trials if trial.passed is None]

    def arrive(self):
        for _ in range(min(len(self.coming), self.random.randint(1, 8))):
            is_special = [self.random.random() < self.mishaps for _ in range(2)]
            self.line.cars.append(Car(self.coming.pop(0), not is_special[0], is_special[1]))

    def end_a_check(self):
        if running := self.running():
            trial = self.random.choice(running)
            passed = self.is_green(self.trees[trial]) and self.random.random() >= self.flaky
            self.results.append((self.trees[trial], passed))
            self.runs += 1
            self.line.finish(trial, passed=passed)

    def act(self):
        match front_step(self.line):
            case Halve() as step:
                self.line.halve(step)
            case Land(trial):
                tree = self.target | set(trial.packets)
                assert (tree, True) in self.results, "the target moved to a tree that had not passed"
                self.target = tree
                self.landed += trial.packets
                self.line.landed(trial)
            case SendBack(packet):
                tree = self.target | {packet}
                assert (tree, False) in self.results, "it was blamed without failing on top of the target"
                self.blamed.append((packet, self.is_green(tree)))
                self.bad.discard(packet)
                self.clash = None if self.clash and self.clash <= tree else self.clash
                self.line.leave(packet)
                self.coming.append(packet)

    def mishap(self):
        cars, trials = [car.packet for car in self.line.cars], self.line.trials
        kind = self.random.choice(["cancel", "crash", "overtaken", "own_objection"])
        if kind == "cancel" and cars:
            self.cancelled.add(packet := self.random.choice(cars))
            self.line.leave(packet)
        elif kind == "crash":
            self.coming += cars
            self.line = Line()
        elif kind == "overtaken":
            self.target |= {f"other{len(self.target)}"}
            self.line.start_over()
        elif batches := [trial for trial in trials if len(trial.packets) > 1 and trial.passed is None]:
            self.line.single_out(batches[0], [self.random.choice(batches[0].packets)])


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
        world.line.cars, world.coming = [Car(each) for each in world.coming], []
        assert world.play().runs <= 1 + 5 + 1 + 2, guilty  # the batch, its halvings, the suspect alone, and the rest
