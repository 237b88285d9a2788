"""The `charter spec` commands, as real processes."""

import os
import shutil
import subprocess
from pathlib import Path

import charter
from tests.specs.support import build, edit
from tests.support import CHARTER

MANUAL = Path(__file__).parents[2] / "docs/specs.md"


def rows(output):
    return [line.split() for line in output.splitlines()]


def test_from_an_edit_to_a_passing_check(shop):
    assert "Accepted 2 documents" in shop.run("spec", "sync", "--accept").stdout
    edit(shop, "12", "16")
    status = rows(shop.run("spec", "status", "--diff").stdout)
    assert ["changed", "#login"] in status
    assert ["+A", "password", "has", "16", "characters."] in status
    assert ["#login", "stale"] in rows(shop.run("spec", "trace", "--check", status=1).stdout)
    [step] = shop.json("spec", "plan")["steps"]
    traced = rows(shop.run("spec", "trace").stdout)
    assert ["#login", "in", "progress", step["packet"]] in traced
    assert ["#token-refresh", "built", "accepted", "as", "built"] in traced
    build(shop, packet=step["packet"])
    edit(shop, "16 characters", "sixteen characters")
    shop.run("spec", "trace", "--ack", "auth#login", "--reason", "spelling")
    assert shop.json("spec", "trace", "--check")["ok"]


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


def test_the_manuals_hook_stops_a_push_of_unsynced_spec(shop, tmp_path):
    [recipe] = [line for line in MANUAL.read_text().splitlines() if "hooks/pre-push" in line]
    shop.git("init", "-q", "--bare", tmp_path / "remote")
    shop.commit({})
    env = {**os.environ, "PATH": f"{Path(CHARTER).parent}:{os.environ['PATH']}"}

    def push():
        command = f"{recipe} && git push -q ../remote main"
        return subprocess.run(command, shell=True, cwd=shop.path, env=env, capture_output=True, text=True)

    refused = push()
    assert refused.returncode == 1
    assert "Not synced: auth, billing" in refused.stdout + refused.stderr
    charter.spec_sync(shop.ledger)
    assert push().returncode == 0
