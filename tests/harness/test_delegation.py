"""Agents that invoke agents, and routing by size."""

import pytest

import charter
from tests.harness.scripts import block, landed, requests_of, run


def children(repo, packet):
    return [each for each in charter.work(repo.ledger, all=True) if each.parent == packet]


def test_follow_ups_record_who_asked_and_wait_for_their_parent(repo):
    packet = repo.add(test_command="true")
    follow_ups = [{"instruction": "Verify it", "agent": "qa", "test_command": "true"}]
    run(repo, "charter add 'Added' --agent architect; " + block(status="done", follow_up_packets=follow_ups), packet)
    added, follow_up = children(repo, packet)
    assert requests_of(repo, packet)[0].stdout_text.split()[0] == added.id
    assert [(each.invoked_by, each.agent, each.after, each.ready) for each in (added, follow_up)] == [
        ("dev", "architect", (), True),
        ("dev", "qa", (packet,), True),
    ]
    assert repo.packet(packet).result.follow_up_packets == [added.id, follow_up.id]


def test_an_agents_new_command_is_held_until_approved(repo, tmp_path):
    packet = repo.add()
    run(repo, f"charter add Child --test 'touch {tmp_path}/ran'", packet)
    [child] = children(repo, packet)
    run(repo, "true")
    assert (child.cause, child.held_commands) == ("commands", (f"touch {tmp_path}/ran",))
    repo.run("retry", child.id, status=1)
    repo.run("report", "--packet", child.id, "--status", "done", status=1)
    repo.run("approve", child.id)
    assert charter.edit(repo.ledger, child.id, test_command=f"touch {tmp_path}/ran too").cause == "commands"
    assert not (tmp_path / "ran").exists()
    charter.approve(repo.ledger, child.id)
    run(repo, "true")
    assert (tmp_path / "ran").exists()


def test_the_project_can_trust_agents_commands(repo):
    repo.commit({"charter.toml": "[trust]\nagent_commands = true\n"})
    packet = repo.add()
    run(repo, "charter add Child --test anything", packet)
    assert children(repo, packet)[0].ready


def test_a_repeated_attempt_does_not_repeat_its_follow_ups(repo):
    packet = repo.add(test_command="false", complexity="simple")
    run(repo, block(status="done", follow_up_packets=["Tidy up"]), packet)
    assert len(children(repo, packet)) == 1


@pytest.mark.parametrize(("count", "added"), [(50, 50), (51, 0)])
def test_follow_ups_are_limited_in_number(repo, count, added):
    packet = repo.add()
    run(repo, block(status="done", follow_up_packets=[f"Part {n}" for n in range(count)]), packet)
    result = repo.packet(packet).result
    assert (len(result.follow_up_packets), "refused" in result.summary) == (added, not added)
    assert added or "Part 50" in result.result_text


def test_follow_ups_are_limited_in_depth(repo):
    repo.add()
    summary = run(repo, block(status="done", follow_up_packets=["Again"]))
    assert (len(summary.packets), "5 deep" in summary.packets[-1].result.summary) == (6, True)


PLAN = block(
    status="done",
    follow_up_packets=[{"key": "a", "instruction": "Part one"}, {"instruction": "Part two", "after": ["a"]}],
)


def test_complex_work_goes_through_the_architect(repo):
    unrelated = repo.add("Unrelated")
    script = f'if [ "$CHARTER_ACTOR" = architect ]; then {PLAN}; else touch $CHARTER_PACKET_ID; fi'
    flags = ["--complexity", "complex", "--test", "test $(ls wp-* | wc -l) = 2", "--agent-command", script]
    parent, first, second = repo.json("invoke", "dev", "Build it all", *flags)["packets"]
    assert (parent["verified"], second["after"], first["invoked_by"]) == (True, [first["id"]], "architect")
    assert {first["id"], second["id"]} < set(landed(repo))
    assert repo.packet(unrelated).phase == "PENDING"


def test_a_failed_child_is_named_and_the_parent_goes_on_later(repo):
    script = f'if [ "$CHARTER_ACTOR" = architect ]; then {PLAN}; else false; fi'
    summary = charter.invoke(repo.ledger, "dev", "All", complexity="complex", test_command="true", agent_command=script)
    parent, first, _ = summary.packets
    assert (parent.cause, f"{first.id} is FAILED" in parent.reason) == ("children", True)
    charter.retry(repo.ledger, first.id)
    run(repo, "touch $CHARTER_PACKET_ID")
    assert repo.packet(parent.id).verified


@pytest.mark.parametrize(
    ("instruction", "complexity", "route"),
    [
        ("Fix the typo in the README", "simple", "direct"),
        ("Add a login page " + "with care " * 10, "medium", "direct"),
        ("Redesign the storage layer and migrate all data", "complex", "architect"),
    ],
)
def test_a_dry_run_shows_the_route_and_writes_nothing(repo, instruction, complexity, route):
    found = repo.json("invoke", "dev", instruction, "--dry-run")
    assert (found["complexity"], found["route"], bool(found["reasons"]), len(repo.events())) == (
        complexity,
        route,
        True,
        1,
    )


def test_a_role_has_its_own_runner_and_a_model_for_each_size(repo):
    config = (
        '[runners.mine]\ncommand = "echo $CHARTER_MODEL"\n[agents.qa]\nrunner = "mine"\nmodels = { simple = "small" }\n'
    )
    repo.commit({"charter.toml": config})
    [packet] = charter.invoke(repo.ledger, "qa", "Look").packets
    [request] = requests_of(repo, packet.id)
    assert (request.runner, request.model, request.stdout_text) == ("mine", "small", "small\n")
    assert "Did you mean 'qa'" in repo.run("invoke", "qaa", "Look", status=2).stderr


def divided(repo, work="touch $CHARTER_PACKET_ID", **fields):
    """The ids of a divided packet and of its two children, after a run."""
    script = f'if [ "$CHARTER_ACTOR" = architect ]; then {PLAN}; else {work}; fi'
    summary = charter.invoke(repo.ledger, "dev", "All", complexity="complex", agent_command=script, **fields)
    return summary.packets[0].id, *repo.ledger.read(lambda state: state.children(summary.packets[0].id))


def test_cancelling_a_divided_packet_cancels_its_unfinished_children(repo):
    script = f'if [ "$CHARTER_ACTOR" = architect ]; then {PLAN}; else false; fi'
    parent, first, _ = charter.invoke(repo.ledger, "dev", "All", complexity="complex", agent_command=script).packets
    assert parent.next_command == f"charter retry {first.id}"
    charter.cancel(repo.ledger, parent.id)
    assert {each.phase for each in children(repo, parent.id)} == {"CANCELLED"}


def test_a_divided_packet_is_taken_only_if_its_own_checks_pass(repo):
    parent, _, second = divided(repo, test_command="test $(ls wp-* | wc -l) = 2")
    charter.cancel(repo.ledger, second, revert=True)
    with pytest.raises(charter.CharterError, match="Nothing was brought"):
        charter.land(repo.ledger, parent)


def test_a_divided_packet_brings_a_rejected_child_once_that_is_revised(repo):
    parent, first, second = divided(repo)
    charter.cancel(repo.ledger, second)
    with pytest.raises(charter.CharterError, match=f"needs {second}, which is rejected"):
        charter.land(repo.ledger, parent)
    revision = charter.revise(repo.ledger, second, note="Better")
    run(repo, "touch better")
    assert [each.packet for each in charter.land(repo.ledger, parent).picked] == [first, second, revision]


@pytest.mark.parametrize("then", ["revert", "keep"])
def test_rejecting_a_divided_packet_rejects_its_children(repo, then):
    parent, *parts = divided(repo)
    said = repo.run("cancel", parent).stdout
    assert all(f"{each} is CANCELLED" in said for each in parts)
    assert [each.packet for each in charter.land(repo.ledger).left_out] == parts

    charter.cancel(repo.ledger, parent, **{then: True})
    assert [each.packet for each in charter.land(repo.ledger).picked] == (parts if then == "keep" else [])
    assert [each in landed(repo) for each in parts] == [then == "keep"] * 2
    assert (list(charter.work(repo.ledger)), charter.verify(repo.ledger).ok) == ([], True)


def test_a_child_lands_on_the_branch_for_which_its_parent_was_divided(repo):
    parent, *parts = divided(repo, "false", into="feature", test_command="test $(ls wp-* | wc -l) = 2")
    charter.retry(repo.ledger, parts[0])
    run(repo, "touch $CHARTER_PACKET_ID")
    assert set(parts) < set(repo.git("ls-tree", "--name-only", "feature").split())
    assert repo.packet(parent).verified


def test_the_revision_of_a_rejected_divided_packet_comes_only_with_its_children(repo):
    parent, *parts = divided(repo)
    charter.cancel(repo.ledger, parent)
    revision = charter.revise(repo.ledger, parent, note="Better")
    run(repo, "touch better")
    assert charter.land(repo.ledger).picked == []
    charter.cancel(repo.ledger, parent, keep=True)
    assert [each.packet for each in charter.land(repo.ledger, revision).picked] == [*parts, revision]
