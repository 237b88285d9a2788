import re

from playwright.sync_api import expect

from charter.events.packets import Requirement
from tests.doors.stage import Attempt
from tests.specs.support import AUTH, record_results


def test_the_specs_text_stands_beside_its_states_and_tests_and_stays_text(repo, page):
    repo.commit({"spec/auth.md": AUTH.replace("People", "<!-- informative -->\n<img src=x> People")})
    record_results(repo, {"auth#login": "passed", "auth#rotation": "failed"})
    page.visit("specs?spec=auth")
    expect(page.locator(".section .state")).to_have_text(["Informative", "Built", "Not built", "Failing"])
    expect(page.locator(".wording").first).to_contain_text("<img src=x> People sign in.")
    expect(page.locator(".requirement li")).to_have_text([f"tests/test_spec.py::test_{n}" for n in (0, 1)])
    expect(page.locator(".requirement li").last.get_by_role("img")).to_have_attribute("aria-label", "Failed")


def test_a_packets_page_names_each_requirement_with_the_tests_that_passed(repo, page):
    packet = repo.add()
    requirements = (Requirement(ref="auth#login", tests=("test_login",)), Requirement(ref="auth#rotation"))
    Attempt(repo.ledger, packet).exit().end("DONE", "green", verified=True, requirements=requirements)
    page.visit(f"packets/{packet}")
    lines = [re.compile("auth#login.*These tests passed.*test_login"), re.compile("auth#rotation.*No linked test")]
    expect(page.locator(".shown > li", has_text="auth#")).to_have_text(lines)
