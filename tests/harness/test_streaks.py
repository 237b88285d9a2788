"""A runner that fails every packet at once, in words that Charter does not know."""

import pytest

from charter.harness.context import Run
from charter.harness.runners import Streaks

UNKNOWN_ERROR = 'echo "Your seat has lapsed (trace $CHARTER_REQUEST_ID-$$)" >&2; exit 1'


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_three_alike_stop_the_run_and_are_queued_again(repo, jobs):
    packets = [repo.add(f"Task {number}") for number in range(6)]
    done = repo.run("agent", "--exec", "--jobs", jobs, "--agent-command", UNKNOWN_ERROR, "--json", status=1)

    assert "runner_failing" in done.stdout
    assert "Your seat has lapsed" in done.stdout
    assert len(repo.events("request.started")) < 6
    assert [repo.packet(each).phase for each in packets] == ["PENDING"] * 6
    assert [repo.packet(each).fix_iteration for each in packets] == [0] * 6
    assert "lapsed" not in repo.events("run.ended")[0]["reason"]
    repo.run("verify")


@pytest.mark.parametrize(
    "command",
    [f"echo $$ > edit; {UNKNOWN_ERROR}", f"charter report --status failed --message no; {UNKNOWN_ERROR}", "exit 1"],
    ids=["an edit", "a report", "no error"],
)
def test_other_failures_stay_the_packets_own(repo, command):
    packets = [repo.add(f"Task {number}") for number in range(3)]
    repo.run("agent", "--exec", "--agent-command", command, status=1)

    assert [repo.packet(each).phase for each in packets] == ["FAILED"] * 3


@pytest.mark.parametrize(
    ("endings", "halts"),
    [
        ([("a", "lapsed at 10:01"), ("a", "lapsed at 10:02"), ("a", "lapsed at 10:03")], True),
        ([("a", "lapsed"), ("b", None), ("a", "lapsed"), ("a", "lapsed")], True),
        ([("a", "lapsed"), ("a", "lapsed")], False),
        ([("a", "lapsed"), ("a", None), ("a", "lapsed"), ("a", "lapsed")], False),
        ([("a", "lapsed"), ("a", "other"), ("a", "lapsed"), ("a", "lapsed")], False),
        ([("a", "lapsed"), ("b", "lapsed"), ("a", "lapsed")], False),
    ],
)
def test_what_counts_as_in_a_row(repo, endings, halts):
    run = Run(repo.ledger)
    streaks = Streaks(run)
    for number, (runner, error) in enumerate(endings):
        if error:
            streaks.note_quick_failure(runner, f"packet {number}", f"request {number}", error)
        else:
            streaks.note_other_ending(runner)
    assert bool(run.halted) == halts
