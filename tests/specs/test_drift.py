"""`spec status`, `spec sync` and `spec restore`."""

import shutil

import pytest

import charter
from tests.specs.support import AUTH, BILLING, changes, edit, move


@pytest.fixture
def synced(project):
    project.write({"spec/auth.md": AUTH, "spec/billing.md": BILLING})
    charter.spec_sync(project.ledger)
    return project


def restored(project, **options):
    return {each.path: each.action for each in charter.spec_restore(project.ledger, **options)}


def files(project):
    return {path.name: path.read_bytes().decode() for path in (project.path / "spec").rglob("*.md")}


def test_sync_is_one_command_and_repeating_it_writes_nothing(synced):
    assert [(event["spec"], event["txn_end"]) for event in synced.events("spec.synced")] == [
        ("auth", 3),
        ("billing", 3),
    ]
    assert charter.spec_sync(synced.ledger).changes == []
    assert len(synced.events()) == 3


def test_status_shows_each_kind_of_change_and_writes_nothing(synced):
    edit(synced, "Each refresh", "Every refresh")
    edit(synced, "## Login", "## Signing in")
    edit(synced, "## Token refresh", "## Logout\n\nOne click.\n\n## Token refresh")
    (synced.path / "spec/billing.md").unlink()
    synced.write({"spec/search.md": "# Search\n"})
    auth, search, billing = charter.spec_status(synced.ledger, diff=True).changes
    assert [(each.change, each.section, each.old_section) for each in auth.sections] == [
        ("renamed", "signing-in", "login"),
        ("added", "logout", None),
        ("changed", "rotation", None),
    ]
    assert "\n-Each refresh gives a new token.\n+Every refresh gives a new token.\n" in auth.diff
    assert (search.change, search.diff) == ("added", "--- /dev/null\n+++ b/spec/search.md\n@@ -0,0 +1 @@\n+# Search\n")
    assert (billing.change, billing.id) == ("removed", "billing")
    assert len(synced.events()) == 3


def test_a_removed_section(synced):
    edit(synced, "## Login\n\nA password has 12 characters.\n\n", "")
    [change] = charter.spec_status(synced.ledger).changes
    assert [(each.change, each.section) for each in change.sections] == [("removed", "login")]


@pytest.mark.parametrize("edited", [False, True])
def test_a_rename_is_a_rename(synced, edited):
    if edited:
        edit(synced, "15", "30")
    move(synced, "spec/auth.md", "spec/users/sign-in.md")
    [change] = charter.spec_sync(synced.ledger).changes
    assert (change.change, change.old_id, change.id, change.edited) == ("renamed", "auth", "users/sign-in", edited)
    assert [event["type"] for event in synced.events()[3:]] == ["spec.renamed"] + ["spec.synced"] * edited
    assert changes(synced) == []


def test_a_new_id_or_a_new_path_alone_is_a_rename(synced):
    synced.write({"spec/auth.md": "---\nid: sign-in\n---\nAll new."})
    assert changes(synced) == [("renamed", "sign-in")]
    charter.spec_sync(synced.ledger)
    move(synced, "spec/auth.md", "spec/moved.md")
    assert changes(synced) == [("renamed", "sign-in")]


def test_an_unrelated_document_is_no_rename_and_a_removed_one_can_return(synced):
    (synced.path / "spec/auth.md").unlink()
    synced.write({"spec/search.md": "# Search\n\n## Login\n\nNot needed to search.\n"})
    assert changes(synced) == [("added", "search"), ("removed", "auth")]
    charter.spec_sync(synced.ledger)
    synced.write({"spec/auth.md": AUTH})
    assert changes(synced) == [("added", "auth")]


def test_syncing_some_documents(synced):
    edit(synced, "15", "30")
    (synced.path / "spec/billing.md").unlink()
    charter.spec_sync(synced.ledger, "billing")
    assert changes(synced) == [("changed", "auth")]


def test_status_against_an_earlier_moment(synced):
    edit(synced, "15", "30")
    charter.spec_sync(synced.ledger)
    assert [change.id for change in charter.spec_status(synced.ledger, at=3).changes] == ["auth"]


def test_restore_gives_back_the_exact_bytes(project):
    saved = "\ufeff---\r\ncreated: 2026-01-02\r\n---\r\n# 認証\r\n"
    project.write({"spec/deep/auth.md": saved})
    charter.spec_sync(project.ledger)
    shutil.rmtree(project.path / "spec")
    assert restored(project, dry_run=True) == {"spec/deep/auth.md": "written"}
    assert files(project) == {}
    restored(project)
    assert (files(project), restored(project)) == ({"auth.md": saved}, {})


def test_restore_goes_back_and_forward_again(synced):
    edit(synced, "15", "30")
    move(synced, "spec/billing.md", "spec/money.md")
    synced.write({"spec/search.md": "# Search\n"})
    charter.spec_sync(synced.ledger)
    latest = files(synced)
    restored(synced, at=3)
    assert files(synced) == {"auth.md": AUTH, "billing.md": BILLING}
    restored(synced)
    assert files(synced) == latest


@pytest.mark.parametrize("at", [None, 3])
def test_restore_never_touches_unsynced_edits(synced, at):
    synced.write({"spec/search.md": "# Search\n"})
    charter.spec_sync(synced.ledger)
    synced.write({"spec/auth.md": "---\nbroken: [\n---\n", "spec/search.md": "# Mine\n", "spec/new.md": "# New\n"})
    move(synced, "spec/billing.md", "spec/money.md")
    before = files(synced)
    assert set(restored(synced, at=at).values()) == {"kept"}
    assert files(synced) == before


def test_restore_to_before_the_first_sync_is_refused(synced):
    with pytest.raises(charter.CharterError, match="No spec had been synced"):
        restored(synced, at=1)
    assert len(files(synced)) == 2


def test_restore_writes_nothing_through_a_link_out(synced, tmp_path):
    shutil.rmtree(synced.path / "spec")
    (tmp_path / "elsewhere").mkdir()
    (synced.path / "spec").symlink_to(tmp_path / "elsewhere")
    assert set(restored(synced).values()) == {"kept"}
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_a_secret_stays_out_of_the_ledger_and_is_not_lost_to_restore(synced):
    synced.write({"charter.toml": 'mask = ["sk-[0-9]+"]'})
    edit(synced, "## Login", "## Login with sk-12345")
    charter.spec_sync(synced.ledger)
    assert changes(synced) == []
    assert restored(synced, at=3) == {"spec/auth.md": "kept"}
    edit(synced, "15", "30")
    [change] = charter.spec_status(synced.ledger).changes
    assert [each.section for each in change.sections] == ["token-refresh"]
    edit(synced, "## Login with sk-12345", "## Login")
    charter.spec_plan(synced.ledger)
    assert [path for path in synced.directory.rglob("*") if path.is_file() and b"sk-12345" in path.read_bytes()] == []


def test_a_redacted_version_breaks_nothing(synced):
    charter.spec_accept(synced.ledger)
    synced.ledger.log.blobs.remove([synced.events("spec.synced")[0]["body_blob"]])
    edit(synced, "15", "30")
    assert charter.spec_status(synced.ledger, diff=True).changes[0].change == "changed"
    assert restored(synced) == {"spec/auth.md": "kept"}
    assert charter.spec_trace(synced.ledger, at=3).counts["unbuilt"] == 1
    assert [step.action for step in charter.spec_plan(synced.ledger).steps] == ["queued"]


def test_redaction_leaves_no_outline_of_the_text(synced):
    def traces():
        return [path.name for path in synced.directory.rglob("*") if path.is_file() and b"zebra" in path.read_bytes()]

    edit(synced, "## Login", "## zebra\n\nNew.\n\n## Login")
    charter.spec_accept(synced.ledger)
    edit(synced, "15", "30")
    charter.spec_trace(synced.ledger)
    assert sum(name.startswith("outlines-") for name in traces()) == 2
    charter.redact(synced.ledger, containing="zebra", reason="leaked")
    assert traces() == []
    charter.spec_trace(synced.ledger)  # the file still has it
    edit(synced, "## zebra\n\nNew.\n\n", "")
    charter.spec_trace(synced.ledger)
    assert traces() == []


@pytest.mark.parametrize("lines", [40, 20_000])
def test_a_long_repetitive_document_gets_the_same_diff_as_a_short_one(project, monkeypatch, lines):
    monkeypatch.setenv("GIT_EXTERNAL_DIFF", "false")
    rows = [f"Row {'é' * 50} {number % 20}" for number in range(lines)]
    project.write({"spec/table.md": "\n".join(rows)})
    charter.spec_sync(project.ledger)
    project.write({"spec/table.md": "\n".join(["First", *rows[1:], "Last"])})
    [change] = charter.spec_status(project.ledger, diff=True).changes
    assert change.diff.splitlines() == [
        *("--- a/spec/table.md", "+++ b/spec/table.md"),
        *("@@ -1,4 +1,4 @@", f"-{rows[0]}", "+First", *(f" {row}" for row in rows[1:4])),
        *(f"@@ -{lines - 2},3 +{lines - 2},4 @@", *(f" {row}" for row in rows[-3:]), "+Last"),
    ]
