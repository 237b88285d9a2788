"""The `charter spec` commands, as real processes."""

import shutil

import charter
from tests.specs.support import edit, record_results


def rows(output):
    return [line.split() for line in output.splitlines()]


def test_from_an_edit_to_a_passing_check(shop):
    assert "Accepted 2 documents" in shop.run("spec", "sync", "--accept").stdout
    edit(shop, "12", "16")
    status = rows(shop.run("spec", "status", "--diff").stdout)
    assert ["changed", "#login"] in status
    assert ["+A", "password", "has", "16", "characters."] in status
    assert ["#login", "stale"] in rows(shop.run("spec", "trace", "--check", status=1).stdout)
    shop.run("spec", "trace", "--ack", "auth#login", "--reason", "spelling")
    assert shop.json("spec", "trace", "--strict")["ok"]


def test_a_new_heading_is_said_to_be_a_change_and_can_be_acknowledged(shop):
    record_results(shop, {"auth#login": "passed"})
    charter.spec_plan(shop.ledger, "auth")
    edit(shop, "## Login", "## Login for staff")
    assert "A new heading is a change too." in shop.run("spec", "status").stdout
    charter.spec_acknowledge(shop.ledger, "auth#login-for-staff")
    part = charter.spec_trace(shop.ledger, "auth#login").documents[0]
    assert (part.own_state, len(part.tests)) == ("built", 1)


def test_check_in_ci_that_is_given_a_copy_of_the_ledger(shop, tmp_path):
    charter.spec_accept(shop.ledger)
    shop.commit({})
    shop.git("clone", "-q", ".", tmp_path / "ci")
    charter.export_ledger(shop.ledger, tmp_path / "backup")
    in_ci = {"cwd": tmp_path / "ci", "env": {"CHARTER_DIR": str(tmp_path / "backup")}}
    shop.run("spec", "trace", "--check", **in_ci)
    (tmp_path / "ci/spec/new.md").write_text("# New\n")
    assert "Not synced: new" in shop.run("spec", "trace", "--check", status=1, **in_ci).stdout


def test_restore_does_what_it_can_and_fails_on_a_kept_file(shop):
    charter.spec_sync(shop.ledger)
    shutil.rmtree(shop.path / "spec")
    shop.write({"spec/auth.md": "Mine"})
    assert [each["action"] for each in shop.json("spec", "restore", status=1)] == ["kept", "written"]


def test_a_documents_text_never_reaches_the_terminal_raw(shop):
    shop.write({"spec/a.md": "# \x1b[2J\n", "spec/b\x1b[2J.md": "B", "spec/c.md": "---\nid: [\n---\n"})
    done = shop.run("spec", "status", "--diff")
    assert "\x1b" not in done.stdout + done.stderr
    assert "Not read: spec/c.md: its front matter is not valid YAML" in done.stderr
