"""`spec plan`: from an edit to queued work."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import charter
from charter.events.packets import PhaseChanged
from tests.specs.support import AUTH, build, changes, edit, finish, in_state, move, parts, record_results


def plan(repo, *refs, **options):
    return {step.spec: (step.action, step.packet) for step in charter.spec_plan(repo.ledger, refs, **options).steps}


@pytest.fixture
def packet(shop):
    """The packet for one edit to a spec that was built."""
    charter.spec_accept(shop.ledger)
    edit(shop, "15 minutes", "30 minutes")
    [(action, packet)] = plan(shop).values()
    assert action == "queued"
    return packet


def test_the_request_has_the_diff_the_document_and_the_projects_checks(shop, packet):
    shop.write({"charter.toml": '[[checks]]\ncommand = "test -f code.txt"'})
    wanted = "links.\n\n- auth#token-refresh: new or changed, so a test of it must fail without your work\n\n"
    request = charter.claim(shop.ledger)
    for text in (
        "-A token lasts 15 minutes.\n+A token lasts 30 minutes.",
        "People sign in.",
        "test -f code.txt",
        wanted,
    ):
        assert text in request.prompt
    finish(shop, request)
    assert parts(shop)["auth#token-refresh"].packet == packet
    assert (plan(shop), changes(shop)) == ({}, [])


def test_a_dry_run_writes_nothing(shop):
    assert plan(shop, dry_run=True) == {"auth": ("queued", None), "billing": ("queued", None)}
    assert len(shop.events()) == 1
    assert not (shop.directory / "blobs").exists()


def test_repeating_adds_nothing(shop, packet):
    before = shop.events()
    assert plan(shop) == {"auth": ("skipped", packet)}
    assert shop.events() == before


def test_syncing_first_loses_no_work(shop):
    charter.spec_accept(shop.ledger)
    edit(shop, "12", "16")
    charter.spec_sync(shop.ledger)
    assert "+A password has 16" in shop.packet(plan(shop)["auth"][1]).instruction


def test_a_queued_packet_is_updated_and_keeps_a_persons_settings(shop, packet):
    charter.edit(shop.ledger, packet, priority="P0")
    edit(shop, "12", "16")
    move(shop, "spec/auth.md", "spec/users.md")
    assert plan(shop) == {"users": ("updated", packet)}
    [queued] = charter.queue(shop.ledger).items
    assert queued.priority == "P0"
    assert "+A token lasts 30" in queued.instruction
    assert "+A password has 16" in queued.instruction


def test_a_change_during_the_run_queues_a_packet_after_it(shop, packet):
    request = charter.claim(shop.ledger, packet)
    assert plan(shop) == {"auth": ("skipped", packet)}
    edit(shop, "12", "16")
    action, second = plan(shop)["auth"]
    assert (action, list(shop.packet(second).after)) == ("queued", [packet])
    assert "+A password has 16" in shop.packet(second).instruction
    assert "+A token lasts 30" not in shop.packet(second).instruction
    finish(shop, request)
    charter.approve(shop.ledger, packet)  # in place, the edit to the spec may be the agent's
    build(shop, packet=second)
    assert in_state(shop, "claimed") == {"auth", "auth#auth", "auth#login", "auth#token-refresh"}


def test_when_the_earlier_packet_fails_the_later_takes_over_its_work(shop, packet):
    request = charter.claim(shop.ledger, packet)
    edit(shop, "12", "16")
    second = plan(shop)["auth"][1]
    finish(shop, request, "failed")
    assert plan(shop) == {"auth": ("updated", second)}
    assert shop.packet(second).ready
    assert "+A token lasts 30" in shop.packet(second).instruction


def test_a_cancelled_packet_comes_back_only_with_a_new_edit(shop, packet):
    charter.cancel(shop.ledger, packet)
    assert plan(shop) == {"auth": ("skipped", packet)}
    edit(shop, "12", "16")
    assert plan(shop)["auth"][0] == "queued"


@pytest.mark.parametrize("text", [AUTH, "---\ndraft: true\n---\n" + AUTH, None], ids=["undone", "draft", "removed"])
def test_a_queued_packet_is_withdrawn_while_it_is_not_needed(shop, packet, text):
    path = shop.path / "spec/auth.md"
    edited = path.read_text()
    path.write_text(text) if text else path.unlink()
    assert plan(shop) == {"auth": ("withdrawn", packet)}
    assert shop.packet(packet).phase == "CANCELLED"
    path.write_text(edited)
    assert plan(shop)["auth"][0] == "queued"


def test_a_withdrawn_packet_is_planned_again_whatever_is_masked(shop, packet):
    shop.write({"charter.toml": 'mask = ["needs no work"]'})
    path = shop.path / "spec/auth.md"
    edited = path.read_text()
    path.write_text(AUTH)
    plan(shop)
    assert "[masked]" in shop.packet(packet).reason
    path.write_text(edited)
    assert plan(shop)["auth"][0] == "queued"


def test_a_packet_that_an_older_version_withdrew_is_planned_again(shop, packet):
    line = PhaseChanged(packet=packet, phase="CANCELLED", reason="cancelled: its spec needs no work any more")
    shop.ledger.transact(lambda state: [line])
    assert plan(shop)["auth"][0] == "queued"


def test_a_broken_file_withdraws_nothing(shop, packet):
    shop.write({"spec/auth.md": "---\n[\n---\n"})
    assert plan(shop) == {}
    assert shop.packet(packet).phase == "PENDING"


def test_a_draft_waits_until_it_is_none(shop):
    shop.write({"spec/auth.md": "---\nstatus: draft\n---\n" + AUTH})
    assert plan(shop, "auth") == {"auth": ("skipped", None)}
    assert changes(shop) == [("added", "billing")]
    edit(shop, "draft", "active")
    assert plan(shop, "auth")["auth"][0] == "queued"


def test_a_rename_alone_needs_no_work(shop):
    charter.spec_accept(shop.ledger)
    move(shop, "spec/auth.md", "spec/users.md")
    assert (plan(shop), changes(shop)) == ({}, [])


@pytest.mark.parametrize("ref", ["auth", "auth#login"])
def test_work_that_a_person_queued_is_not_doubled(shop, ref):
    charter.spec_accept(shop.ledger)
    edit(shop, "12", "16")
    own = shop.add(specs=[ref])
    assert plan(shop) == {"auth": ("skipped", own)}


def test_a_long_diff_is_cut_and_says_so(shop):
    charter.spec_accept(shop.ledger)
    edit(shop, "People", "```\n" + ("word " * 200 + "\n") * 1500 + "```\nPeople")
    instruction = shop.packet(plan(shop)["auth"][1]).instruction
    assert "\n````diff\n" in instruction
    assert instruction.endswith("\n````\n\nThe diff is cut after 100,000 characters: go by the document.")


def test_planning_from_many_places_at_once_queues_each_document_once(shop):
    def plan_alone(_):
        with charter.open(shop.path) as ledger:
            charter.spec_plan(ledger)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(plan_alone, range(6)))
    assert len(shop.events("packet.created")) == len(shop.events("spec.synced")) == 2


def test_the_cache_and_the_past_agree_with_the_log(shop, packet):
    move(shop, "spec/auth.md", "spec/users.md")
    charter.spec_acknowledge(shop.ledger, "users")
    (shop.path / "spec/billing.md").unlink()
    plan(shop)
    specs, seq = shop.ledger.read(lambda state: (state.specs(), state.position.seq))
    shop.add()
    assert shop.ledger.read(lambda state: state.specs(), seq) == specs
    assert {name: spec.removed for name, spec in specs.items()} == {"users": False, "billing": True}
    charter.verify(shop.ledger)


def test_a_blocked_packet_hides_no_stale_part_and_an_edit_can_answer_it(shop, packet):
    finish(shop, charter.claim(shop.ledger, packet), "blocked")
    assert parts(shop)["auth"].state == "stale"
    assert plan(shop) == {"auth": ("skipped", packet)}
    edit(shop, "30 minutes", "30 minutes, idle or not")
    build(shop, packet=plan(shop)["auth"][1])
    assert parts(shop)["auth"].state == "claimed"


def test_undoing_an_edit_that_was_made_during_the_run_withdraws_its_packet(shop, packet):
    charter.claim(shop.ledger, packet)
    edit(shop, "12", "16")
    second = plan(shop)["auth"][1]
    edit(shop, "16", "12")
    assert plan(shop) == {"auth": ("withdrawn", second)}
    assert plan(shop) == {"auth": ("skipped", packet)}


def steps(repo, **options):
    return charter.spec_plan(repo.ledger, **options).steps


def test_pages_that_hold_no_requirements_are_skipped(project):
    pages = ["README", "0000-template", "templates/feature", "photos/plan", "photos/checklists/ux"]
    project.write({f"spec/{name}.md": "# Page\n\nSome words.\n" for name in [*pages, "photos/spec", "email-template"]})
    project.write({"spec/all.md": "# All\n\n- [Photos](photos/)\n", "spec/index.md": "# Index\n\nIt is a B-tree.\n"})
    queued = {name for name, (action, _) in plan(project).items() if action == "queued"}
    assert queued == {"photos", "email-template", "index"}


def test_a_document_comes_after_those_that_it_links_to_even_in_a_cycle(project):
    links = {
        "a": "[b](b.md#top) and [c][ref]\n\n[ref]: ./c.md",
        "b": "[c](c.md)",
        "c": "[a](a.md) `[d](d.md)`",
        "d": "D",
    }
    project.write({f"spec/{name}.md": f"# {name}\n\nSee {text}\n" for name, text in links.items()})
    ids = {step.packet: step.spec for step in steps(project)}
    after = {name: {ids[each] for each in project.packet(packet).after} for packet, name in ids.items()}
    assert after == {"a": {"b", "c"}, "b": {"c"}, "c": set(), "d": set()}
    project.write({"spec/c.md": "# c\n\n<!-- informative -->\nSee [a](a.md).\n"})
    assert plan(project)["c"][0] == "withdrawn"
    assert [packet.specs for packet in charter.queue(project.ledger) if packet.ready] == [("b",), ("d",)]


def test_a_large_document_is_divided_and_planning_again_changes_nothing(shop):
    shop.write(
        {"spec/auth.md": "# Auth\n\nAll of it is logged.\n" + "".join(f"## R{n}\nRule {n}.\n" for n in range(12))}
    )
    first, second, third = steps(shop, refs="auth", second_opinion=True)
    assert (first.title, [len(each.requirements) for each in (first, second, third)]) == (
        "Implement auth: R0 and 4 more",
        [5, 5, 3],
    )
    assert (shop.packet(third.packet).after, shop.packet(third.packet).second_opinion) == ((second.packet,), True)
    for step in (first, second, third):
        assert {each.action for each in steps(shop, refs="auth")} == {"skipped"}
        request = charter.claim(shop.ledger, step.packet)
        assert set(re.findall("(?m)^- (auth#[^:]*):", request.prompt)) == set(step.requirements)
        finish(shop, request)
    assert steps(shop, refs="auth") == []


def test_tests_are_queued_for_code_that_exists_in_place_of_building_it(shop):
    record_results(shop, {"billing#tax": "passed"})
    building = plan(shop, "billing")["billing"][1]
    [step] = steps(shop, refs="billing", tests=True)
    assert (step.packet, step.title, step.requirements) == (building, "Test billing: Billing", ["billing#billing"])
    assert plan(shop, "billing") == {"billing": ("skipped", building)}
    request = charter.claim(shop.ledger, building)
    assert "must fail without" not in request.prompt
    finish(shop, request)
    record_results(shop, {"billing#tax": "passed", "billing#billing": "passed"})
    assert parts(shop)["billing"].state == "built"


def test_one_repair_goes_before_all_other_work_until_its_tests_pass(shop):
    record_results(shop, {"auth#login": "failed", "billing#tax": "failed"})
    repair, *others = steps(shop)
    assert repair.requirements == ["auth#login", "billing#tax"]
    assert "tests/test_spec.py::test_0, for auth#login" in repair.instruction
    assert [shop.packet(each.packet).after for each in others] == [(repair.packet,)] * 2
    assert {step.action for step in steps(shop)} == {"skipped"}
    record_results(shop, {"auth#login": "passed", "billing#tax": "passed"})
    assert (steps(shop)[0].action, [shop.packet(each.packet).ready for each in others]) == ("withdrawn", [True] * 2)
