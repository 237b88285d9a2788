"""What is built, by what, and what has gone stale."""

import pytest

import charter
from tests.specs.support import AUTH, build, edit, finish, in_state, move, parts

WHOLE = {"auth", "auth#auth"}  # the document, and its one top heading


def test_from_unbuilt_to_claimed(shop):
    assert {part.state for part in parts(shop).values()} == {"unbuilt"}
    packet = shop.add(specs=["auth#token-refresh"], test_command="true")
    assert in_state(shop, "in_progress") == WHOLE | {"auth#token-refresh", "auth#rotation"}
    assert parts(shop)["auth#rotation"].working == [packet]
    build(shop, packet=packet)
    assert in_state(shop, "claimed") == {"auth#token-refresh", "auth#rotation"}
    part = parts(shop)["auth#rotation"]
    assert (part.basis, part.packet, part.verified, part.depth) == ("packet", packet, False, 3)


def test_one_changed_section_makes_only_its_work_stale_and_can_be_acknowledged(shop):
    login, refresh = build(shop, "auth#login"), build(shop, "auth#token-refresh", "billing")
    edit(shop, "A password has", "A password must have")
    assert in_state(shop, "stale") == WHOLE | {"auth#login"}
    assert parts(shop)["auth#token-refresh"].packet == refresh
    charter.spec_sync(shop.ledger)
    assert not charter.spec_trace(shop.ledger).ok
    assert charter.spec_acknowledge(shop.ledger, "auth", reason="wording").parts == ["auth#login"]
    part = parts(shop)["auth#login"]
    assert (part.state, part.basis, part.packet) == ("claimed", "acknowledged", login)
    assert charter.spec_trace(shop.ledger).ok
    [event] = shop.events("spec.acknowledged")
    assert (event["section"], event["reason"], event["person"]["email"]) == ("login", "wording", "test@example.com")
    edit(shop, "12", "16")
    assert "auth#login" in in_state(shop, "stale")


def test_a_spec_that_changes_while_its_packet_runs_was_built_on_the_old_version(shop):
    packet = shop.add(specs=["auth#login"], test_command="true")
    request = charter.claim(shop.ledger, packet)
    edit(shop, "12", "16")
    finish(shop, request)
    assert shop.packet(packet).phase == "BLOCKED"  # in place, the edit may be the agent's
    charter.approve(shop.ledger, packet)
    assert (parts(shop)["auth#login"].state, parts(shop)["auth#login"].packet) == ("stale", packet)
    assert shop.packet(packet).result.outdated_specs == ("auth#login",)


def test_a_document_built_whole_is_mended_section_by_section(shop):
    first = build(shop, "auth")
    edit(shop, "12", "16")
    edit(shop, "## Token refresh", "## Logout\n\nOne click.\n\n## Token refresh")
    assert in_state(shop, "stale") == WHOLE | {"auth#login"}
    assert parts(shop)["auth#logout"].state == "unbuilt"
    second = build(shop, "auth#login")
    assert (parts(shop)["auth"].state, in_state(shop, "stale")) == ("unbuilt", set())
    build(shop, "auth#logout")
    assert parts(shop)["auth"].state == "claimed"
    assert (parts(shop)["auth#login"].packet, parts(shop)["auth#rotation"].packet) == (second, first)


@pytest.mark.parametrize(
    "text",
    [
        AUTH.replace("## Login\n\nA password has 12 characters.\n\n", ""),
        AUTH.replace("## Login\n\nA password has 12 characters.\n\n", "")
        + "\n## Login\n\nA password has 12 characters.",
        AUTH.replace("### Rotation", "## Rotation"),
        AUTH.replace("## Login", "## Login for staff"),
        "Read this first.\n\n" + AUTH,
    ],
    ids=["removed", "reordered", "promoted", "retitled", "preamble"],
)
def test_any_change_to_a_built_document_shows(shop, text):
    charter.spec_accept(shop.ledger)
    shop.write({"spec/auth.md": text})
    assert parts(shop)["auth"].state == ("unbuilt" if text.startswith("Read") else "stale")
    charter.spec_acknowledge(shop.ledger, "auth")
    assert {part.state for part in parts(shop).values()} == {"built"}


def test_work_on_a_section_that_is_gone_is_stale(shop):
    build(shop, "auth#login")
    edit(shop, "## Login\n\nA password has 12 characters.\n\n", "")
    assert in_state(shop, "stale") == {"auth"}
    charter.spec_acknowledge(shop.ledger, "auth")
    assert {part.state for part in parts(shop).values()} == {"unbuilt"}


def test_going_back_to_an_older_text_is_a_change(shop):
    build(shop, "auth")
    edit(shop, "12", "16")
    build(shop, "auth")
    edit(shop, "16", "12")
    assert "auth#login" in in_state(shop, "stale")


def test_work_on_a_change_takes_no_credit_for_the_rest(shop):
    charter.spec_accept(shop.ledger)
    edit(shop, "12", "16")
    packet = build(shop, "auth")
    assert {ref for ref, part in parts(shop).items() if part.packet == packet} == {"auth#login"}
    assert (parts(shop)["auth#rotation"].basis, parts(shop)["auth#rotation"].verified) == ("accepted", False)


def test_work_follows_a_rename_and_not_a_reused_name(shop):
    charter.spec_sync(shop.ledger)
    packet = build(shop, "auth")
    move(shop, "spec/auth.md", "spec/users.md")
    charter.spec_sync(shop.ledger)
    shop.write({"spec/auth.md": "# Authors\n\nThey write.\n"})
    assert (parts(shop)["users"].state, parts(shop)["users"].packet) == ("claimed", packet)
    assert parts(shop)["auth"].state == "unbuilt"


def test_work_stays_with_a_repeated_heading_when_its_number_shifts(shop):
    shop.write({"spec/api.md": "# Get\n## Errors\n404\n"})
    build(shop, "api#errors")
    shop.write({"spec/api.md": "# Put\n## Errors\n409\n# Get\n## Errors\n404\n"})
    assert in_state(shop, "claimed") == {"api#get", "api#errors-1"}


def test_failed_and_rejected_work_builds_nothing(shop):
    finish(shop, charter.claim(shop.ledger, shop.add(specs=["billing"])), "failed")
    packet = build(shop, "auth")
    edit(shop, "12", "16")
    charter.spec_acknowledge(shop.ledger, "auth")
    charter.cancel(shop.ledger, packet)
    assert {part.state for part in parts(shop).values()} == {"unbuilt"}


def test_only_a_stale_part_can_be_acknowledged(shop):
    with pytest.raises(charter.CharterError, match="not stale"):
        charter.spec_acknowledge(shop.ledger, "auth")
    with pytest.raises(charter.BadInput):
        charter.spec_acknowledge(shop.ledger, [])
    assert len(shop.events()) == 1


def test_accepting_leaves_out_drafts_and_repeats_nothing(shop):
    shop.write({"spec/idea.md": "---\nstatus: Draft\n---\n# Idea\n\nMaybe.\n"})
    assert charter.spec_accept(shop.ledger, "auth#login").parts == ["auth#login"]
    assert charter.spec_accept(shop.ledger).parts == ["auth", "billing"]
    assert charter.spec_accept(shop.ledger).parts == []
    assert in_state(shop, "unbuilt") == {"idea", "idea#idea"}


def test_the_trace_at_an_earlier_moment_needs_no_files(shop):
    charter.spec_sync(shop.ledger)
    packet = shop.add(specs=["auth#login"])
    queued = shop.ledger.position().seq
    build(shop, packet=packet)
    built = shop.ledger.position().seq
    edit(shop, "12", "16")
    charter.spec_sync(shop.ledger)
    (shop.path / "spec/auth.md").unlink()
    moments = (queued - 1, queued, built, built + 1)
    assert [parts(shop, at=at)["auth#login"].state for at in moments] == ["unbuilt", "in_progress", "claimed", "stale"]


def test_a_failed_recheck_stands_beside_verified(shop, tmp_path):
    packet = shop.add(specs=["auth"], test_command=f"test ! -f {tmp_path}/broken")
    finish(shop, charter.claim(shop.ledger, packet))
    (tmp_path / "broken").touch()
    charter.recheck(shop.ledger, packet)
    for found in (parts(shop)["auth"], shop.packet(packet)):
        assert found.verified
        assert found.recheck_holds is False
    with charter.sql(shop.ledger, "SELECT verified, recheck_holds FROM packets") as rows:
        assert list(rows) == [(True, False)]
