"""The charts and the SQL box."""

import re
from datetime import datetime, timedelta
from pathlib import Path

from playwright.sync_api import expect

import charter
from charter.web import reports
from tests.doors.browser.gestures import press
from tests.doors.stage import Attempt


def test_the_charts_count_work_that_was_closed_by_hand(repo, page):
    Attempt(repo.ledger, repo.add(), runner="manual").exit(cost=None).end("DONE", "closed by hand", manual=True)
    page.visit("charts")
    assert charter.stats(repo.ledger, "throughput")["throughput"].rows[0]["done"] == 1
    expect(page.locator(".figure strong").first).to_have_text("1")
    page.locator(".days").first.focus()
    press(page, *["ArrowRight"] * 14)
    expect(page.locator(".day:focus")).to_have_attribute("aria-label", re.compile("1 done, 0 failed"))


def test_the_charts_end_today_and_their_costs_add_up_to_that_of_stats(repo, page, monkeypatch):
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
    by_model = page.locator("[data-key='Cost by model'] td:last-child").all_text_contents()
    assert sum(float(cell.removeprefix("$")) for cell in by_model) == 1.5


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


def test_a_query_with_huge_column_names_is_refused(page):
    page.visit("sql")
    page.get_by_label("Query").fill(f"select 1 as {'x' * 50_000}")
    press(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("its columns' names and types")
