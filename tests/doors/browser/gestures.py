"""What a person does on the page."""

from playwright.sync_api import expect


def lane(page, name):
    return page.get_by_role("region", name=name).locator(".card h3")


def confirm(page, button, verb=None):
    page.get_by_role("button", name=button, exact=True).click()
    page.get_by_role("dialog").get_by_role("button", name=verb or button).click()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def sees_seq(page, repo):
    """Wait until the page has heard of all that happened."""
    expect(page.locator("#replay .seq")).to_have_text(f"seq {repo.ledger.position().seq:,}")
