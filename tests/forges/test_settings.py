"""From charter.toml, the git remote and the environment to a forge. Nothing here sends a request."""

import pytest

from charter.events.errors import BadInput, CharterError
from charter.forges.github import api_of
from charter.forges.registry import address_of, token_for, without_tokens
from charter.ledger.config import load_config


@pytest.mark.parametrize(
    ("remote", "site"),
    [
        ("https://github.com/ann/app", "https://github.com"),
        ("https://ann:secret@github.com/ann/app.git/", "https://github.com"),
        ("git@github.com:ann/app.git", "https://github.com"),
        ("code.example:/ann/app.git", "https://code.example"),
        ("ssh://git@code.example:2222/ann/app.git", "https://code.example"),
        ("http://code.example:3000/git/ann/app.git", "http://code.example:3000/git"),
    ],
)
def test_the_address_comes_from_the_remote(remote, site):
    assert address_of(remote) == (site, "ann", "app")


def test_a_url_in_the_settings_wins():
    assert address_of("work:ann/app", "https://code.example/") == ("https://code.example", "ann", "app")


@pytest.mark.parametrize("remote", ["/srv/ann/app.git", "https://ann:secret@code.example/app.git"])
def test_a_remote_that_names_no_forge_is_refused_without_its_password(remote):
    with pytest.raises(BadInput) as refusal:
        address_of(remote)
    assert "secret" not in refusal.value.message + refusal.value.hint


@pytest.mark.parametrize(
    ("site", "api"),
    [
        ("https://github.com", "https://api.github.com"),
        ("https://ssh.github.com", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://code.example", "https://code.example/api/v3"),
    ],
)
def test_each_kind_of_github_has_its_own_api(site, api):
    assert api_of(site) == api


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[forge]\nkind = 'gitlab'", "gitlab"),
        ("[forge]\nrounds = 5", "no `kind`"),
        ("[forge]\nkind = 'gitea'\nurl = 'code.example'", "url"),
        ("[forge]\nkind = 'gitea'\nurl = 'https://ann:secret@code.example'", "url"),
        ("[forge]\nkind = 'gitea'\ntoken = 'abc'", "token"),
        ("[forge]\nkind = 'gitea'\n[worktree]\npublish = 'true'", "both"),
    ],
)
def test_wrong_settings_name_the_cause(tmp_path, text, cause):
    (tmp_path / "charter.toml").write_text(text)
    with pytest.raises(BadInput, match=cause):
        load_config(tmp_path)


def test_charters_own_variable_wins_and_loses_its_line_end(monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", "general")
    monkeypatch.setenv("CHARTER_FORGE_TOKEN", "particular\r\n")
    assert token_for("gitea") == "particular"


def test_a_garbled_token_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "first\nsecond")
    with pytest.raises(CharterError, match=r"^GH_TOKEN has characters that no token has\.$"):
        token_for("github")


def test_without_a_forge_agents_keep_the_variables_that_they_had():
    variables = {"GITHUB_TOKEN": "theirs", "CHARTER_FORGE_TOKEN": "ours"}
    assert without_tokens(variables, None) == {"GITHUB_TOKEN": "theirs"}
