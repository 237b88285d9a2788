"""What needs a person, and the morning report."""

import html
import re

import pytest
from markdown_it import MarkdownIt

import charter
from charter.events.ledger import RunnerPaused, RunStarted
from tests.audit import conftest
from tests.harness.scripts import block, run

cli = conftest.cli

MARKUP = "<img src=x> [a](http://b) **c** _d_ `e` &amp; \x1b[31mred"
AS_TEXT = "<img src=x> [a](http://b) **c** _d_ `e` &amp; red"


def kinds(repo, **options):
    return [concern.kind for concern in charter.concerns(repo.ledger, **options)]


def start_a_run(repo, name):
    started = RunStarted(run=name, version="0", config_blob=repo.ledger.put("{}"), jobs=1)
    repo.ledger.transact(lambda state: [started])


def test_a_run_that_died_is_a_concern_until_another_takes_over(repo, cli):
    repo.add(test_command="true")
    start_a_run(repo, "run-00000001")

    assert kinds(repo) == ["run_died"]
    assert "1 packet is left to run" in cli("work")
    run(repo, "touch made")
    assert kinds(repo) == []


def test_a_run_that_stopped_says_why(repo):
    repo.commit({"charter.toml": '[[checks]]\ncommand = "false"\n'})
    repo.add(), repo.add()
    with pytest.raises(charter.CharterError) as stopped:
        run(repo, "true")

    (concern,) = charter.concerns(repo.ledger, packets=False)

    assert concern.kind == "run_stopped"
    assert stopped.value.message.splitlines()[0].rstrip(".") in concern.message


@pytest.mark.parametrize(("until", "expected"), [("2999-01-01", ["runner_paused"]), ("2001-01-01", [])])
def test_a_pause_is_a_concern_while_it_and_its_run_last(repo, until, expected):
    pause = RunnerPaused(run="run-00000001", runner="claude", until=f"{until}T00:00:00.000000Z", reason="Usage limit")
    with repo.ledger.log.alive(pause.run, 60, lambda: False):
        start_a_run(repo, pause.run)
        repo.ledger.transact(lambda state: [pause])
        assert kinds(repo) == expected
    assert kinds(repo) == []


def test_a_packet_behind_a_cancelled_one_is_stuck_until_its_command_is_run(repo, cli):
    first = repo.add()
    second = repo.add(after=[first])
    charter.cancel(repo.ledger, first)

    (concern,) = charter.concerns(repo.ledger)
    assert concern.packet == second
    assert concern.next_command == f"charter edit {second} --after ''"
    cli("edit", second, "--after", "")
    assert kinds(repo) == []


def test_the_report_tells_a_night_and_keeps_its_texts_as_text(repo, cli, tmp_path):
    repo.add(MARKUP, test_command="test -f made", success_criteria=["It is fast"])
    failing = repo.add("Fail", test_command="printf '```\\n<b>boom\\n'; false", complexity="simple")
    run(repo, "touch made")

    markdown = cli("work", "--since", "12h", "--format", "markdown")
    cli("work", "--output", tmp_path / "night.html")

    for page in (MarkdownIt().render(markdown), (tmp_path / "night.html").read_text()):
        headings = re.findall("<h2>(.*)</h2>", page)
        assert headings == ["Needs you (1)", "Done (1)", "Failed (1)", "Flaky or unconfirmed (1)", "Cost", "Runs"]
        assert not re.search("<(img|a|em|b)[ >]", page)
        text = html.unescape(page)
        for part in (
            AS_TEXT,
            f"charter retry {failing}",
            "Proven by an existing test",
            "```\n<b>boom",
            "confirmed: It is fast",
        ):
            assert part in text
        assert "of unknown cost" in text
        assert "nothing more is ready" in text


def test_an_old_failure_still_needs_you_but_is_not_news(repo):
    repo.add()
    run(repo, block(status="failed", summary="no"))

    digest = charter.digest(repo.ledger, since="0s")

    assert digest.needs_you.total == 1
    assert digest.failed.total == 0
    assert digest.cost.attempts == 0
    assert digest.runs == []


def test_a_report_needs_a_format_that_it_knows(repo, cli):
    assert ".md or .html" in cli("work", "--output", "night.pdf", status=2)
    assert not (repo.path / "night.pdf").exists()


def test_a_report_without_a_request_is_for_the_one_claim_held(repo):
    first, second = repo.add(), repo.add()
    for packet in (first, second):
        charter.claim(repo.ledger, packet)
    with pytest.raises(charter.BadInput, match="Say which request"):
        charter.report(repo.ledger, status="done")

    charter.release(repo.ledger, second)

    assert charter.report(repo.ledger, status="done").packet.id == first


def needing_a_person(repo):
    listed = {packet.id for packet in charter.work(repo.ledger) if packet.needs_person}
    assert {row[0] for row in charter.sql(repo.ledger, "SELECT id FROM packets WHERE needs_person")} == listed
    return listed


def test_unverified_work_is_listed_until_a_person_decides_on_it(repo, cli):
    signed, taken, revised, reverted = (repo.add("Write") for _ in range(4))
    unchanged = repo.add("Rest", test_command="true")
    charter.report(repo.ledger, packet=repo.add("Closed by hand"), status="done")
    repo.add("Write", test_command="true")
    run(repo, "if grep -q '^Write'; then touch $CHARTER_PACKET_ID; fi")
    assert needing_a_person(repo) == {signed, taken, revised, reverted, unchanged}
    assert "no file changed" in (listed := cli("work")) and f"charter approve {unchanged}" in listed

    charter.approve(repo.ledger, [signed, unchanged])
    charter.land(repo.ledger, taken)
    charter.revise(repo.ledger, revised, note="Add a test")
    charter.cancel(repo.ledger, reverted, revert=True)
    assert needing_a_person(repo) == set()
