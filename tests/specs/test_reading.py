"""Spec folders as people keep them."""

import os
import shutil
from pathlib import Path

import pytest

import charter
from charter.specs.attach import spec_names
from charter.specs.documents import MAX_DOCUMENT_BYTES
from tests.specs.support import AUTH, BILLING, changes, problems


def ids(project):
    return spec_names(project.ledger)


def slugs(project, text):
    project.write({"spec/a.md": text})
    return [ref.removeprefix("a#") for ref in charter.read_spec(project.ledger, "a").sections]


def test_93_documents_named_spec_md_take_their_ids_from_the_path(project):
    project.write({f"openspec/specs/topic-{n}/spec.md": "# Specification\n" for n in range(93)})
    project.write({"charter.toml": 'spec_folders = ["openspec/specs"]'})
    assert sorted(ids(project)) == sorted(f"topic-{n}" for n in range(93))
    assert len(charter.spec_sync(project.ledger).changes) == 93
    assert (changes(project), problems(project)) == ([], {})


def test_spec_kit_and_nested_folders(project):
    names = ["001-photos/spec.md", "001-photos/plan.md", "001-photos/contracts/api.MD", "spec.md", "v1.2.markdown"]
    project.write({f"spec/{name}": name for name in [*names, "a.json", ".hidden/a.md", "node_modules/a.md"]})
    assert set(ids(project)) == {"001-photos", "001-photos/plan", "001-photos/contracts/api", "spec", "v1.2"}


@pytest.mark.parametrize(
    "setting", ['"docs/spec"', '["docs/spec/"]', '["./docs/spec"]', "['docs\\spec']", '["docs/spec", "docs/spec/"]']
)
def test_a_folder_however_it_is_typed(project, setting):
    project.write({"docs/spec/auth.md": AUTH, "charter.toml": f"spec_folders = {setting}"})
    assert (ids(project), problems(project)) == (["auth"], {})


def test_the_top_of_the_checkout_and_single_files_can_be_named(project):
    project.write({"SPEC.md": AUTH, "docs/a.md": "A", "charter.toml": 'spec_folders = ["SPEC.md"]'})
    assert ids(project) == ["SPEC"]
    project.write({"charter.toml": 'spec_folders = [".", "docs"]'})
    assert ids(project) == ["SPEC", "docs/a"]


@pytest.mark.parametrize("folder", ["..", "../other", "/etc", ""])
def test_a_folder_outside_the_checkout_is_refused(project, folder):
    project.write({"charter.toml": f'spec_folders = ["{folder}"]'})
    with pytest.raises(charter.BadInput, match="spec_folders"):
        ids(project)


def test_a_mistyped_folder_is_named(project):
    project.write({"specs/auth.md": AUTH})
    assert 'spec_folders = ["specs"]' in charter.spec_status(project.ledger).hint
    project.write({"charter.toml": 'spec_folders = ["specs", "dcos"]'})
    assert (ids(project), problems(project)["dcos"].code) == (["auth"], "no_folder")


def test_files_that_only_share_a_name_both_count_and_the_first_keeps_its_id(project):
    project.write({"b/README.md": "B", "charter.toml": 'spec_folders = ["a", "b"]'})
    charter.spec_sync(project.ledger)
    project.write({"a/README.md": "A"})
    assert changes(project) == [("added", "a/README")]
    assert charter.read_spec(project.ledger, "README").text == "B"


def test_front_matter_is_kept_as_written(project):
    head = "---\nID: 007\ntitle: no\ncreated: 2026-01-02\nupdated: 2026-02-30 10:00:00\ntags: [a, 1.10]\n---\n"
    project.write({"spec/a.md": head + AUTH})
    read = charter.read_spec(project.ledger, "007")
    assert (read.title, read.text) == ("no", head + AUTH)
    assert read.front_matter == {
        "id": "007",
        "title": "no",
        "created": "2026-01-02",
        "updated": "2026-02-30 10:00:00",
        "tags": ["a", "1.10"],
    }


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text + "\n\n",
    ],
    ids=["crlf", "cr", "bom", "no last newline", "blank lines"],
)
def test_saving_a_file_another_way_is_no_change(project, save):
    text = "---\nid: sign-in\n---\n" + AUTH
    project.write({"spec/auth.md": text})
    charter.spec_sync(project.ledger)
    section = charter.read_spec(project.ledger, "sign-in#rotation")
    project.write({"spec/auth.md": save(text)})
    assert changes(project) == []
    assert charter.read_spec(project.ledger, "sign-in#rotation").version == section.version


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("---\nid: a\ntitle: Auth: tokens\n---\n", "line 3"),
        ("---\nid: a\n# Heading\n", "no closing"),
        ("---\n- a\n---\n", "name: value"),
        ("---\nid: [a, b]\n---\n", "`id` one value"),
        ("---\nid: a\nId: b\n---\n", "`id` one value"),
        ("---\nid: a#b\n---\n", "no `#`"),
        ("---\nid: " + "a" * 201 + "\n---\n", "200 characters"),
        ("---\na:\n" + "- " * 2000 + "\n---\n", "not valid YAML"),
        ("---\na: &a " + "x" * 5000 + "\nb: [" + "*a," * 100 + "]\n---\n", "64 KB"),
        ("# Café".encode("cp1252"), "not UTF-8"),
        ("# Auth".encode("utf-16-le"), "UTF-16"),
        (b"x" * (MAX_DOCUMENT_BYTES + 1), "8 MB"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_broken_file_is_named_and_stops_nothing(project, content, cause):
    project.write({"spec/auth.md": AUTH})
    charter.spec_sync(project.ledger)
    project.write({"spec/auth.md": content, "spec/billing.md": BILLING})
    synced = charter.spec_sync(project.ledger)
    assert [(change.change, change.id) for change in synced.changes] == [("added", "billing")]  # and none removed
    assert [(problem.path, cause in problem.message) for problem in synced.problems] == [("spec/auth.md", True)]
    assert not charter.spec_trace(project.ledger).ok
    with pytest.raises(charter.BadInput, match=r"spec/auth\.md"):
        project.add(specs=["auth"])


def test_a_repeated_id_names_both_files_and_stays_with_the_recorded_one(project):
    project.write({"spec/z.md": "---\nid: auth\n---\nFirst"})
    charter.spec_sync(project.ledger)
    project.write({"spec/a.md": "---\nid: Auth\n---\nCopy", "spec/billing.md": BILLING})
    assert "spec/z.md" in problems(project)["spec/a.md"].message
    assert changes(project) == [("added", "billing")]


def test_links_out_of_the_repository_are_not_followed(project, tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/notes.md").write_text("Private")
    project.write({"spec/auth.md": AUTH, "docs/billing.md": BILLING, "other.md": "Not spec"})
    links = {"a.md": tmp_path / "private/notes.md", "b": tmp_path / "private", "again.md": "auth.md", "up": ".."}
    for name, target in {**links, "loop": ".", "billing.md": "../docs/billing.md"}.items():
        (project.path / "spec" / name).symlink_to(target)
    os.mkfifo(project.path / "spec/pipe.md")
    charter.spec_sync(project.ledger)
    assert ids(project) == ["auth", "billing"]
    assert {path: each.code for path, each in problems(project).items()} == {
        "spec/a.md": "outside",
        "spec/b": "outside",
    }
    assert charter.spec_trace(project.ledger).ok


def test_the_spec_folder_itself_may_not_link_out(project, tmp_path):
    (tmp_path / "notes.md").write_text("Private")
    (project.path / "spec").symlink_to(tmp_path)
    assert (ids(project), problems(project)["spec"].code) == ([], "outside")


def test_what_is_a_heading(project):
    text = (
        "---\n# a comment\n---\n# *One* [link](x) `a()`\n```\n# code\n```\n<!--\n# comment\n-->\n> # quoted\n\n"
        "    # indented\n\n#tag\n\nTwo\n---\n## Two ##\n## Two\n## Three {#own}\n## !!!\n"
    )
    assert slugs(project, text) == ["one-link-a", "two", "two-1", "two-2", "own", "section"]


def test_any_script(project):
    assert slugs(project, "# 認証\n# Вход, выход\n# हिन्दी\n# تسجيل الدخول\n") == [
        "認証",
        "вход-выход",
        "हिन्दी",
        "تسجيل-الدخول",
    ]
    project.write({"spec/cafe\u0301.md": "# Menu\u2028\x0c\n## E\u0301te\u0301\nWarm"})
    assert charter.read_spec(project.ledger, "CAFÉ#Été").text == "## E\u0301te\u0301\nWarm"


def test_an_edit_that_keeps_size_and_time_is_seen(project):
    project.write({"spec/auth.md": AUTH})
    charter.spec_sync(project.ledger)
    before = (project.path / "spec/auth.md").stat()
    project.write({"spec/auth.md": AUTH.replace("15", "30")})
    os.utime(project.path / "spec/auth.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert changes(project) == [("changed", "auth")]


def test_a_damaged_outline_cache_is_ignored(project):
    project.write({"spec/auth.md": AUTH})
    before = charter.read_spec(project.ledger, "auth")
    [cache] = (project.directory / "cache").glob("outlines-*")
    cache.write_bytes(cache.read_bytes().replace(b"login", b"logon"))
    assert charter.read_spec(project.ledger, "auth") == before


def test_charters_own_spec_scans_cleanly(project):
    own = Path(__file__).parents[2] / "spec"
    shutil.copytree(own, project.path / "spec")
    status = charter.spec_status(project.ledger)
    assert status.problems == []
    assert status.documents == len(list(own.rglob("*.md"))) > 0
