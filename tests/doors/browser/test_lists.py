"""The board's lanes and lists, the slider and the specs."""

from datetime import datetime, timedelta

from playwright.sync_api import expect

import charter
from tests.doors.browser.gestures import lane, press
from tests.doors.stage import Attempt

# A select is too narrow if it grows when it may.
CUT_OFF = """elements => elements.filter(element => {
    const width = element.offsetWidth;
    if (element.matches("select")) element.style.cssText = "flex: none; width: max-content";
    const { offsetWidth, offsetHeight, scrollWidth, scrollHeight } = element;
    const isCut = offsetWidth > width || scrollWidth > width || scrollHeight > offsetHeight;
    element.style.cssText = "";
    return isCut;
}).map(element => element.textContent)"""


def test_a_search_finds_its_words_in_any_order_and_escape_clears_every_filter(repo, page):
    repo.add("Mend the old roof", priority="P0"), repo.add("Mend the gate", priority="P0"), repo.add("Paint")
    page.visit("board?priority=P0")
    press(page, "/", *"roof mend")
    expect(lane(page, "Queued")).to_have_text(["Mend the old roof"])
    press(page, "Escape")
    expect(lane(page, "Queued")).to_have_count(3)
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_j_passes_over_the_cards_that_a_narrow_window_hides(repo, page):
    charter.add_many(repo.ledger, [{"instruction": f"Queued {number}"} for number in range(6)])
    Attempt(repo.ledger, repo.add("Running"))
    page.set_viewport_size({"width": 400, "height": 700})
    page.visit("board")
    press(page, "j", "j", "j", "j")
    expect(page.locator(".card:focus h3")).to_have_text("Running")


def test_a_long_list_offers_every_role_and_keeps_the_readers_place(repo, page):
    works = [{"instruction": f"Step {number}"} for number in range(60)]
    charter.add_many(repo.ledger, [*works, {"instruction": "Last", "agent": "translator"}])
    page.visit("board?status=queued")
    expect(page.get_by_label("Agent", exact=True)).to_contain_text("translator")
    row = page.get_by_role("link", name="Step 40")
    row.focus()
    top = page.evaluate("document.querySelector('main').scrollTop")
    assert top > 0
    press(page, "Enter")
    expect(page.locator("h1")).to_have_text("Step 40")
    page.go_back()
    expect(row).to_be_focused()
    assert page.evaluate("document.querySelector('main').scrollTop") == top


def test_each_step_of_the_slider_shows_a_change(repo, page):
    charter.add_many(repo.ledger, [{"instruction": "Imported"}] * 1000)
    repo.add("One more")
    page.visit("board")
    expect(page.get_by_role("slider")).to_have_attribute("max", "2")
    press(page, "t", "ArrowLeft")
    expect(page.locator(".heading p")).to_have_text("1,000 packets")
    press(page, "ArrowLeft")
    expect(page.locator(".heading p")).to_have_text("0 packets")


def test_a_stale_introduction_has_a_row_among_the_sections(repo, page):
    text = "# Auth\n\nFor staff.\n\n## Tokens\n\nShort.\n\n## Keys\n\nRS256.\n"
    repo.commit({"spec/auth.md": text})
    charter.spec_accept(repo.ledger, ["auth"], reason="built long ago")
    repo.write({"spec/auth.md": text.replace("staff", "everyone")})
    page.visit("specs?spec=auth")
    expect(page.locator(".section .row-title")).to_have_text(["Introduction", "Tokens", "Keys"])
    expect(page.locator(".section .state")).to_contain_text(["Stale", "Built", "Built"])
    expect(page.locator(".document .who")).to_have_text("2 of 3")


def test_a_typed_time_sets_the_clock_and_the_ages(repo, page):
    repo.add()
    page.visit("board")
    clock = page.get_by_label("Go to a time")
    later = (datetime.fromisoformat(clock.input_value()) + timedelta(hours=3, minutes=30)).replace(second=7).isoformat()
    clock.fill(later)
    expect(page.locator(".card time")).to_have_text("3h ago")
    page.reload()
    expect(clock).to_have_value(later)


def test_page_down_scrolls_a_fresh_page_and_one_that_a_tab_has_opened(repo, page):
    charter.add_many(repo.ledger, [{"instruction": "Step"}] * 50)
    page.visit("board?status=queued")
    for _ in range(2):
        press(page, "PageDown")
        expect(page.locator("main")).not_to_have_js_property("scrollTop", 0)
        page.get_by_role("link", name="Board").click()
        expect(page.locator(".lanes")).to_be_visible()


def test_a_phone_cuts_off_no_tab_no_filter_and_no_reason_to_wait(repo, page):
    failed = [repo.add() for _ in range(12)]
    for packet in failed:
        Attempt(repo.ledger, packet).end("FAILED", "red")
    repo.add(after=failed[:4], labels=["billing"])
    page.set_viewport_size({"width": 390, "height": 700})
    for view in ("board", "board?status=queued"):
        page.visit(view)
        expect(page.get_by_text("waits for")).to_be_visible()
        assert page.locator("#top nav, select, .why, .card p").evaluate_all(CUT_OFF) == []


def test_a_packet_has_its_title_and_is_found_by_its_label(repo, page):
    repo.add("Round to cents", title="Round prices", labels=["billing", "api"]), repo.add("Mend billing")
    page.visit("board")
    expect(page.locator(".card .label")).to_have_text(["billing", "api"])
    page.get_by_label("Label", exact=True).select_option("billing")
    expect(lane(page, "Queued")).to_have_text(["Round prices"])
