"""References, and the text that a request pins."""

import subprocess
import sys

import pytest

import charter
from charter.specs.attach import canonical_refs, outdated_pins, spec_context, spec_names
from tests.specs.support import AUTH, edit, move

REFRESH = AUTH[AUTH.index("## Token refresh") :]


def test_every_way_to_name_a_part(project, monkeypatch):
    project.write({"spec/users/auth/spec.md": AUTH + "## Requirement: Lock out\n", "spec/c#.md": "# Style\n"})
    monkeypatch.chdir(project.path / "spec/users")
    typed = {
        "users/auth": ["users/auth", "AUTH", "spec/users/auth/spec.md", "auth/spec.md", "spec/users/auth/", "auth#"],
        "users/auth#token-refresh": ["auth#token-refresh", "auth#Token refresh", "auth#token_refresh"],
        "users/auth#requirement-lock-out": ["auth#lock-out", f"{project.path}/spec/users/auth/spec.md#Lock out"],
        "c#": ["c#", "C#"],
        "c##style": ["c##style"],
    }
    assert {ref: set(canonical_refs(project.ledger, ways)) for ref, ways in typed.items()} == {r: {r} for r in typed}


@pytest.mark.parametrize(
    ("ref", "hint"),
    [("atuh", "'auth'"), ("auth#logni", "'login'"), ("api", "v1/api, v2/api"), ("", "auth"), ("a\0", "auth")],
)
def test_an_unknown_or_ambiguous_reference_adds_nothing(project, ref, hint):
    project.write({"spec/auth.md": AUTH, "spec/v1/api.md": "One", "spec/v2/api.md": "Two"})
    with pytest.raises(charter.BadInput) as refused:
        project.add(specs=[ref])
    assert hint in refused.value.hint
    assert len(project.events()) == 1


def test_a_request_carries_and_pins_just_its_section(shop):
    request = charter.claim(shop.ledger, shop.add(specs=["auth#token-refresh"]))
    [pin] = shop.events("request.planned")[0]["pins"]
    assert (pin["spec"], pin["section"], shop.ledger.text(pin["text_blob"])) == ("auth", "token-refresh", REFRESH)
    assert REFRESH.strip() in request.prompt
    assert "A password" not in request.prompt
    assert "added: billing (spec/billing.md)" in request.prompt


def test_only_pins_of_the_changed_text_are_outdated(shop):
    refs = ["auth", "auth#login", "auth#token-refresh", "billing", "billing#tax"]
    pins = [each.pin for each in spec_context(shop.ledger, refs).attachments]
    move(shop, "spec/billing.md", "spec/money.md")
    assert outdated_pins(shop.ledger, pins) == []
    edit(shop, "Each refresh", "Every refresh")
    assert outdated_pins(shop.ledger, pins) == ["auth", "auth#token-refresh"]
    (shop.path / "spec/money.md").unlink()
    assert outdated_pins(shop.ledger, pins) == ["auth", "auth#token-refresh", "billing", "billing#tax"]


def test_a_queued_packets_references_follow_renames(shop):
    def attached():
        context = spec_context(shop.ledger, ["auth#login", "billing"])
        return [each.ref for each in context.attachments], context.missing

    charter.spec_sync(shop.ledger)
    (shop.path / "spec/billing.md").unlink()
    for old, new, before, after in [("auth", "users", "Login", "Entry"), ("users", "people", "Entry", "Access")]:
        edit(shop, f"## {before}", f"## {after}", f"spec/{old}.md")
        move(shop, f"spec/{old}.md", f"spec/{new}.md")
        assert attached() == ([f"{new}#{after.lower()}"], ["billing"])
        charter.spec_sync(shop.ledger)
        assert attached() == ([f"{new}#{after.lower()}"], ["billing"])


def test_names_for_completion(shop):
    assert spec_names(shop.ledger, "b") == ["billing"]
    assert spec_names(shop.ledger, "auth#t") == ["auth#token-refresh"]


def test_unchanged_files_load_no_parser(shop):
    shop.write({"spec/a.md": "---\nid: a\n---\n", "spec/broken.md": "---\n[\n---\n"})
    code = (
        "import sys; from charter.ledger.core import open_ledger; from charter.specs.attach import spec_context\n"
        "spec_context(open_ledger(), ['auth#login']); print(sorted({'yaml', 'markdown_it'} & set(sys.modules)))"
    )
    loaded = [subprocess.check_output([sys.executable, "-c", code], cwd=shop.path, text=True) for _ in range(2)]
    assert loaded == ["['markdown_it', 'yaml']\n", "[]\n"]
