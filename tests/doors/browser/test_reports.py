"""The charts and the SQL box."""

import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path

from playwright.sync_api import expect

import charter
from charter.web import reports
from tests.doors.browser.gestures import press
from tests.doors.stage import Attempt
from tests.sql import known


def rows(page, title):
    """A panel's rows, once it is drawn."""
    lines = page.locator(f"[data-key='{title}'] tbody tr")
    expect(lines.first).to_be_visible()
    return [" ".join(text.split()) for text in lines.all_inner_texts()]


def test_every_chart_gives_the_true_figures_of_a_scripted_history(repo, page):
    known.tell(repo.ledger)
    page.visit(f"charts?at={repo.ledger.position().seq}")
    expect(page.locator(".figure strong")).to_have_text(["8", "20%", "40%", "13", "22%", "$14.95"])
    expect(page.locator(".figure small").first).to_have_text("1 failed")
    assert rows(page, "What the work came to")[:2] == [
        "dev claude sonnet 5 80% 2 1 1 0 0 0 0 0 1 0",
        "dev claude haiku 2 0% 0 0 0 1 0 0 0 1 0 0",
    ]
    assert rows(page, "Cost of a change")[:3] == [
        "dev claude sonnet 5 $1.15 $5.75 $2.00 $0.00",
        "dev claude haiku 1 $3.20 $3.20 $0.10 $3.00",
        "dev claude opus 0 – $6.00 $2.00 $0.00",
    ]
    expect(page.locator(".share-keys strong")).to_have_text(["2h 2m", "25m 0s", "1h 51m", "14m 0s", "11m 0s", "1h 45m"])
    labels = page.locator(".day:nth-last-child(-n+2)").evaluate_all("days => days.map(day => day.ariaLabel)")
    days = ["5 done, 1 failed", "3 done, 0 failed", "0% passed", "67% passed", "$7.2 known", "$7.75 known"]
    assert [label.partition(": ")[2] for label in labels] == days
    assert rows(page, "Pass rate by model")[0] == "dev claude sonnet 4 2 50%"
    assert rows(page, "Tests of the verified work")[1] == "dev claude sonnet – 3 67% 0 0 1 1 1"
    assert rows(page, "Second opinions") == ["dev claude sonnet gpt 2 1 0 0 1 0 $1.00"]
    costs = [row.split()[-1] for row in rows(page, "Cost by model")]
    assert costs == ["$9.00", "$4.50", "$1.00", "$0.25", "$0.20", "–"]
    assert rows(page, "Rework after review")[0] == "dev claude haiku 1 100% 1 0"
    assert rows(page, "Waiting for people")[1] == "disagreement 1 15m 0s 15m 0s 15m 0s 0"
    assert rows(page, "Flaky tests") == ["t::pages pytest 14 1 7%"]

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("[...document.querySelectorAll('html, #view')].every(e => e.scrollWidth <= e.clientWidth)")

    page.visit("charts?at=2100-03-01T10:30Z")
    assert rows(page, "Cost of a change")[1] == "dev claude opus 1 $2.00 $2.00 $0.00 $0.00"  # not yet rejected
    _, _, *options = shlex.split(page.locator(".heading code").text_content())
    printed = repo.json("stats", "cost_per_packet", *options)
    assert [(row["model"], row["accepted"], row["spent_usd"]) for row in printed][1] == ("opus", 1, 2)


def test_the_charts_count_work_that_was_closed_by_hand(repo, page):
    Attempt(repo.ledger, repo.add(), runner="manual").exit(cost=None).end("DONE", "closed by hand", manual=True)
    page.visit("charts")
    assert charter.stats(repo.ledger, "throughput")["throughput"].rows[0]["done"] == 1
    expect(page.locator(".figure strong").first).to_have_text("1")
    page.locator(".days").first.focus()
    press(page, *["ArrowRight"] * 14)
    expect(page.locator(".day:focus")).to_have_attribute("aria-label", re.compile("1 done, 0 failed"))


def test_the_charts_end_today(repo, page, monkeypatch):
    class TwentyDaysOn(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=20)

    Attempt(repo.ledger, repo.add()).exit(cost=1).review(0.5).end("DONE", "green")
    monkeypatch.setattr(reports, "datetime", TwentyDaysOn)
    page.visit("charts")
    expect(page.get_by_text("No work ended in these days")).to_be_visible()
    page.visit("charts?days=30")
    since = page.locator(".heading code").text_content().split()[-1]
    [day] = charter.stats(repo.ledger, "throughput", since=since)["throughput"].rows
    expect(page.locator(".figure strong").last).to_have_text(f"${day['cost_usd']:.2f}")


def test_sql_keeps_what_is_typed_and_marks_an_old_result(repo, page):
    page.visit("sql")
    editor, held = page.get_by_label("Query"), []
    page.route("**/api/sql", lambda route: held.append(route), times=1)
    editor.fill("select count(*) from packets")
    with page.expect_request("**/api/sql"):
        press(page, "Control+Enter")
    page.keyboard.type(" where")  # while the query runs
    held[0].continue_()
    expect(page.locator("td")).to_have_text("0")
    repo.add()
    expect(page.get_by_role("note")).to_contain_text("the ledger has moved on")
    expect(page.locator("#replay .now")).to_have_text("Old result")
    page.get_by_role("button", name="Run again").click()
    expect(page.locator("td")).to_have_text("1")
    expect(page.locator("#replay .now")).to_have_text("Live")
    page.visit("board"), page.visit("sql")
    expect(editor).to_have_value("select count(*) from packets where")


def test_sql_results_are_copied_and_downloaded_as_csv_whose_text_is_no_formula(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.visit("sql?q=select '=cmd()' as a, 'größe, \"x\"' as b, 9007199254740993 as c, -1.5 as d")
    csv = 'a,b,c,d\n\'=cmd(),"größe, ""x""",9007199254740993,-1.5\n'
    page.get_by_role("button", name="Copy as CSV").click()
    expect(page.get_by_role("status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == csv
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert Path(download.value.path()).read_text(encoding="utf-8-sig") == csv


def test_sql_gives_the_numbers_that_the_command_gives(repo, page):
    query = "select '-inf'::DOUBLE as a, 'nan'::DOUBLE as b, -12345678901234567890.123456789 as c, [c] as d, null as e"
    page.visit(f"sql?q={query}")
    long = "-12345678901234567890.123456789"
    expect(page.locator("td")).to_have_text(["-inf", "nan", long, f"[{long}]", "null"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    saved = Path(download.value.path()).read_text(encoding="utf-8-sig")
    assert saved == repo.run("sql", query, "--format", "csv").stdout


def test_a_results_buttons_are_above_its_rows_and_go_while_the_next_query_runs(page):
    page.visit("sql?q=from range(1000)")
    download, held = page.get_by_role("button", name="Download CSV"), []
    for above in (download, page.get_by_text("more are left out")):
        assert above.bounding_box()["y"] < page.locator("th").bounding_box()["y"]
    page.route("**/api/sql", lambda route: held.append(route), times=1)
    page.get_by_label("Query").fill("select 'next'")
    with page.expect_request("**/api/sql"):
        press(page, "Control+Enter")
    expect(page.get_by_text("Running the query")).to_be_visible()
    expect(download).to_have_count(0)
    held[0].continue_()
    expect(page.locator("td")).to_have_text("next")


def test_a_query_with_huge_column_names_is_refused(page):
    page.visit("sql")
    page.get_by_label("Query").fill(f"select 1 as {'x' * 50_000}")
    press(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("its columns' names and types")
