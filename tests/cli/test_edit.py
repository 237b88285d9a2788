"""Each of `edit`'s options for checks replaces only its own kind."""

import pytest

from charter.cli import app

BEFORE = "--test first --test second --check lint:must --optional-check lint:may"


@pytest.mark.parametrize(
    ("options", "required", "optional"),
    [
        (["--optional-check", "test:new"], {"first", "second", "must"}, {"new"}),
        (["--optional-check", ""], {"first", "second", "must"}, set()),
        (["--check", "lint:new"], {"first", "new"}, {"may"}),
        (["--check", ""], {"first"}, {"may"}),
        (["--test", "new"], {"new", "second", "must"}, {"may"}),
        (["--test", "new", "--test", "newer"], {"new", "newer", "must"}, {"may"}),
        (["--check", "lint:new", "--optional-check", "lint:newer"], {"first", "new"}, {"newer"}),
    ],
)
def test_an_option_keeps_the_other_kinds(repo, monkeypatch, capfd, options, required, optional):
    monkeypatch.chdir(repo.path)
    assert app.run(["add", "Work", *BEFORE.split()]) == 0
    packet = capfd.readouterr().out.strip()
    assert app.run(["edit", packet, *options]) == 0
    checks = repo.packet(packet).checks()
    assert {check.command for check in checks if check.required} == required
    assert {check.command for check in checks if not check.required} == optional
