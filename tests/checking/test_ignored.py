"""Which of the checkout's ignored files the checks may rely on."""

import pytest

from tests.checking.projects import Project, found

SETTINGS = '[[checks]]\ncommand = "sh needs"\n[sandbox]\nmode = "off"\n'
IGNORED = "lib/\nbuild/\nenvs/\nnode_modules/\n.env\nversion\n"


def needing(*paths):
    """The check runs `needs`, which follows the list in `wanted`."""
    return {"wanted": "".join(f"{path}\n" for path in paths)}


@pytest.fixture
def shop(tmp_path):
    check = 'while read -r path; do test -f "$path" || exit 1; done < wanted\n'
    files = {"charter.toml": SETTINGS, ".gitignore": IGNORED, "needs": check}
    return Project.holding(tmp_path / "project", files | needing())


def borrowed(checked):
    return [each.message.rpartition(": ")[2] for each in checked.findings if each.kind == "borrowed_files"]


def test_a_change_may_not_rely_on_an_ignored_file_that_is_newer_than_its_base(shop):
    shop.git("switch", "-qc", "topic")
    shop.commit({"src/lib/util": "", "src/main": ""} | needing("src/lib/util"))
    for checked in (shop.check(), shop.check("HEAD")):
        assert (checked.outcome, found(checked)) == ("fix", [("needs_ignored_files", "src/lib", None)])
    shop.git("add", "--force", "src/lib")
    assert shop.check().verified


def test_the_hook_lends_what_was_there_when_the_session_began(shop):
    shop.write({"lib/old": ""})
    shop.hook("SessionStart", source="startup")
    shop.write(needing("lib/old"))
    assert shop.hook() == {}
    shop.write({"lib/new": ""})
    shop.hook("SessionStart", source="resume")
    shop.write(needing("lib/old", "lib/new"))
    assert "only beside ignored files: lib/new\n" in shop.hook()["reason"]


@pytest.mark.parametrize(
    ("paths", "named"),
    [
        (["node_modules/left/index.js"], []),
        (["envs/new/lib/left.py", "envs/new/pyvenv.cfg"], ["envs"]),
        (["envs/conda/lib/left.py", "envs/conda/conda-meta/history"], ["envs"]),
        (["build/out"], ["build"]),
        ([".env"], [".env"]),
    ],
)
def test_new_environments_and_build_output_are_lent(shop, paths, named):
    shop.write(dict.fromkeys(paths, "") | needing(*paths))
    checked = shop.check()
    assert checked.verified and borrowed(checked) == named


def test_what_the_base_needs_too_is_lent_and_named(shop):
    shop.commit(needing("version"))
    shop.write({"version": "", "other": ""})
    checked = shop.check()
    assert checked.verified and borrowed(checked) == ["version"]
    shop.write(needing("version", "absent"))
    assert found(shop.check()) == [("check_failed", None, None)]


def test_what_was_left_out_is_named(shop):
    shop.write({"lib/data": "", "other": ""})
    checked = shop.check()
    assert checked.verified and not borrowed(checked) and checked.notes[-1].endswith(": lib")
