from playwright.sync_api import expect

from tests.specs.support import AUTH, record_results


def test_the_specs_text_stands_beside_its_states_and_tests_and_stays_text(repo, page):
    repo.commit({"spec/auth.md": AUTH.replace("People", "<!-- informative -->\n<img src=x> People")})
    record_results(repo, {"auth#login": "passed", "auth#rotation": "failed"})
    page.visit("specs?spec=auth")
    expect(page.locator(".section .state")).to_have_text(["Informative", "Built", "Not built", "Failing"])
    expect(page.locator(".wording").first).to_contain_text("<img src=x> People sign in.")
    expect(page.locator(".requirement li")).to_have_text([f"tests/test_spec.py::test_{n}" for n in (0, 1)])
    expect(page.locator(".requirement li").last.get_by_role("img")).to_have_attribute("aria-label", "Failed")
