"""A divided packet whose child is cancelled waits for a person, who can go on with or without that child."""

import pytest

import charter
from tests.harness.scripts import block, run

WORK = "touch $CHARTER_PACKET_ID"


def divide(repo, *children):
    """The ids of a divided packet and of its children. A child's agent asks a question, so none has finished."""
    plan = block(status="done", follow_up_packets=list(children))
    question = block(status="blocked", summary="Which way?")
    script = f'if [ "$CHARTER_ACTOR" = architect ]; then {plan}; else {question}; fi'
    summary = charter.invoke(repo.ledger, "dev", "All", complexity="complex", test_command="true", agent_command=script)
    parent = summary.packets[0].id
    return parent, *repo.ledger.read(lambda state: state.children(parent))


@pytest.fixture
def family(repo):
    return divide(repo, {"instruction": "First"}, {"instruction": "Second"})


def assert_needs_person(repo, packet, expected, at=None):
    assert charter.get_packet(repo.ledger, packet, at=at).needs_person is expected
    # `work` lists those that need a person first, and then the oldest. Without the need, a blocked child comes first.
    for limit in (0, 1):
        assert (charter.work(repo.ledger, limit=limit, at=at)[0].id == packet) is expected
    with charter.sql(repo.ledger, f"SELECT needs_person FROM packets WHERE id = '{packet}'", at=at) as rows:
        assert list(rows) == [(expected,)]


# spec: lifecycle#blocked-packets
def test_the_parent_needs_a_person_until_they_choose(repo, family):
    parent, first, _ = family
    before = repo.ledger.position().seq
    charter.cancel(repo.ledger, first)
    cancelled = repo.ledger.position().seq
    assert_needs_person(repo, parent, True)
    assert_needs_person(repo, parent, False, at=before)
    assert f"{first} is CANCELLED" in repo.packet(parent).reason
    assert repo.packet(parent).next_command == f"charter retry {parent}"

    charter.retry(repo.ledger, first)
    assert_needs_person(repo, parent, False)
    assert_needs_person(repo, parent, True, at=cancelled)
    assert len(charter.work(repo.ledger, at=cancelled)) == 2
    assert charter.verify(repo.ledger).ok


def test_a_run_that_finds_nothing_ready_counts_the_parent(repo, family):
    _, first, second = family
    charter.cancel(repo.ledger, first)
    charter.retry(repo.ledger, second)
    run(repo, WORK)
    summary = run(repo, WORK)
    assert summary.packets == []
    assert summary.needs_person == 2  # and the other child, whose work no check verified


def test_a_retried_parent_waits_for_its_other_children_and_is_then_checked(repo, family):
    parent, first, second = family
    charter.cancel(repo.ledger, first)
    assert charter.retry(repo.ledger, parent).cause == "children"
    assert_needs_person(repo, parent, False)
    assert run(repo, WORK).packets == []

    charter.retry(repo.ledger, second)
    run(repo, WORK)
    assert repo.packet(parent).verified
    assert repo.packet(first).phase == "CANCELLED"
    assert charter.verify(repo.ledger).ok


def test_a_child_that_is_cancelled_later_needs_a_new_choice(repo, family):
    parent, first, second = family
    charter.cancel(repo.ledger, first)
    charter.retry(repo.ledger, parent)
    charter.cancel(repo.ledger, second)
    assert_needs_person(repo, parent, True)
    assert first not in repo.packet(parent).reason
    assert run(repo, WORK).packets == []


def test_the_parent_cannot_go_on_while_another_child_is_after_the_cancelled_one(repo):
    parent, first, second = divide(repo, {"instruction": "First", "key": "a"}, {"instruction": "Second", "after": "a"})
    charter.cancel(repo.ledger, first)
    assert repo.packet(parent).next_command == f"charter retry {first}"
    with pytest.raises(charter.CharterError, match=second):
        charter.retry(repo.ledger, parent)

    charter.edit(repo.ledger, second, after=[])
    charter.retry(repo.ledger, parent)
    run(repo, WORK)
    assert repo.packet(parent).verified


def test_a_rejected_child_that_another_waits_for_is_reverted_before_it_is_retried(repo):
    parent, first, _ = divide(repo, {"instruction": "First", "key": "a"}, {"instruction": "Second", "after": "a"})
    charter.retry(repo.ledger, first)
    run(repo, WORK, first)
    charter.cancel(repo.ledger, first)
    for command in (f"cancel {first} --revert", f"retry {first}"):
        assert repo.packet(parent).next_command == f"charter {command}"
        repo.run(*command.split())
