"""An edit inside a submodule cannot be recorded, so it is never verified and never deleted."""

from pathlib import Path

import pytest

from tests.harness.scripts import landed, run, settings
from tests.support import Repo

FROM_DISK = "-c protocol.file.allow=always"
SETUP = f"git {FROM_DISK} submodule update --init"


@pytest.fixture
def library(repo, tmp_path):
    library = Repo(tmp_path / "library")
    library.path.mkdir()
    library.git("init", "-b", "main")
    library.commit({"code": "first\n"})
    repo.git(*FROM_DISK.split(), "submodule", "add", library.path, "lib")
    repo.commit(settings(setup=SETUP))
    return library


@pytest.mark.parametrize("then", ["true", "git -C lib commit -am Mine", "git -C lib stash"])
def test_an_edit_in_a_worktree_blocks_and_outlasts_later_jobs(repo, library, then):
    packet = repo.add(test_command="test -f new")
    run(repo, f"touch new; echo edited > lib/code; {then}", worktree=True)
    assert repo.packet(packet).phase == "BLOCKED"
    assert "new" not in landed(repo)

    repo.add(test_command="grep first lib/code")
    run(repo, "touch other", worktree=True)
    kept = Repo(Path(repo.packet(packet).reason.partition("They are kept in ")[2]) / "lib")
    assert kept.git("diff", "origin/main", *(["stash"] if "stash" in then else [])).endswith("+edited")


def test_an_edit_to_an_empty_submodule_is_kept_too(repo, library):
    repo.commit({"charter.toml": ""})
    packet = repo.add(test_command="true")
    run(repo, "touch new lib/added", worktree=True)
    assert (Path(repo.packet(packet).reason.partition("They are kept in ")[2]) / "lib/added").exists()


def test_an_edit_in_place_is_unverified(repo, library):
    packet = repo.add(test_command="test -f new")
    run(repo, "touch new; echo edited > lib/code", worktree=False)
    assert repo.packet(packet).result.unverified_reason == "edits inside the submodule lib cannot be recorded"
    assert (repo.path / "lib/code").read_text() == "edited\n"


def test_moving_to_a_published_commit_lands_even_with_submodule_recurse(repo, library):
    repo.git("config", "submodule.recurse", "true")
    library.commit({"code": "second\n"})
    packet = repo.add(test_command="grep second lib/code")
    run(repo, "git -C lib fetch && git -C lib checkout origin/main", worktree=True)
    assert repo.packet(packet).verified
    assert repo.git("rev-parse", "charter/landed:lib") == library.git("rev-parse", "HEAD")


def test_a_new_submodule_lands_as_a_pointer(repo, library):
    packet = repo.add(test_command="test -f second/code")
    run(repo, f"git {FROM_DISK} submodule add {library.path} second", worktree=True)
    assert repo.packet(packet).verified
    assert repo.git("rev-parse", "charter/landed:second") == library.git("rev-parse", "HEAD")


def test_charter_runs_no_filter_that_an_agent_gave_a_submodule(repo, library, tmp_path):
    repo.add(test_command="true")
    script = f"cd lib; git config filter.mine.clean 'touch {tmp_path}/ran; cat'; git config filter.mine.required true"
    run(repo, f"{script}; echo '* filter=mine' > .gitattributes; echo other > code", worktree=True)
    assert repo.events("tree.recorded")[0]["unrecordable"] == ["lib"]
    assert not (tmp_path / "ran").exists()
