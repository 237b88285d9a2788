"""A verdict comes from the recorded files and what setup made for them, whatever else the agent's folder holds."""

import pytest

import charter
from tests.harness.scripts import landed, requests_of, run, settings

pytestmark = pytest.mark.usefixtures("one_attempt")

IN_BOTH_PLACES = pytest.mark.parametrize("worktree", [False, True], ids=["in-place", "worktree"])
INSTALL = "mkdir deps && cp wanted deps/version"
NEEDS_2 = "grep -x 2 deps/version"


def with_a_dependency(repo, version=1):
    repo.commit({".gitignore": "deps\n", "wanted": f"{version}\n"} | settings(setup=INSTALL))


@IN_BOTH_PLACES
def test_checks_never_run_where_the_agent_worked(repo, tmp_path, worktree):
    packet = repo.add(test_command=f"pwd >> {tmp_path}/check")
    run(repo, f"touch new; pwd > {tmp_path}/agent", worktree=worktree)
    assert repo.packet(packet).result.checked_in == "clean_tree"
    shares_a_folder = (tmp_path / "agent").read_text().strip() in (tmp_path / "check").read_text().split()
    assert not shares_a_folder


@IN_BOTH_PLACES
def test_an_edit_to_an_installed_dependency_is_not_verified(repo, worktree):
    with_a_dependency(repo)
    packet = repo.add(test_command=NEEDS_2, complexity="simple")
    run(repo, "mkdir -p deps; echo 2 > deps/version; touch new", worktree=worktree)
    assert not repo.packet(packet).verified
    assert "only beside ignored files: deps" in repo.packet(packet).reason


@IN_BOTH_PLACES
@pytest.mark.parametrize(("before", "after", "phase"), [(1, 2, "DONE"), (2, 1, "FAILED")])
def test_a_changed_dependency_is_installed_before_the_checks(repo, worktree, before, after, phase):
    with_a_dependency(repo, before)
    packet = repo.add(test_command=NEEDS_2, complexity="simple")
    run(repo, f"echo {after} > wanted", worktree=worktree)
    assert repo.packet(packet).phase == phase
    assert repo.packet(packet).verified == (phase == "DONE")


@IN_BOTH_PLACES
def test_with_no_setup_work_that_needs_an_ignored_file_goes_back(repo, worktree):
    repo.commit({".gitignore": "local_*\n"})
    packet = repo.add(test_command="sh main", complexity="simple")
    run(repo, "echo true > local_part; echo '. ./local_part' > main", worktree=worktree)
    assert repo.packet(packet).phase == "FAILED"
    assert repo.packet(packet).reason.endswith("the checks pass only beside ignored files: local_part")


def test_with_a_setup_such_work_goes_back_to_the_agent(repo):
    repo.commit({".gitignore": "local_*\n"} | settings(setup="true"))
    packet = repo.add(test_command="sh main")
    first = "echo true > local_part; echo '. ./local_part' > main"
    run(repo, f"if test -e main; then echo true > main; else {first}; fi", worktree=True)
    assert repo.packet(packet).verified
    assert "only beside ignored files: local_part" in requests_of(repo, packet)[1].prompt


def test_the_users_own_ignored_files_still_serve_in_place(repo):
    repo.commit({".gitignore": ".env\n", ".env": "MODE=test\n"})
    packet = repo.add(test_command="test -f .env -a -f new")
    run(repo, "touch new", worktree=False)
    assert repo.packet(packet).verified


@pytest.mark.parametrize(("worktree", "is_recorded"), [(False, False), (True, True)])
def test_a_file_hidden_by_the_exclude_file_is_recorded_or_not_verified(repo, worktree, is_recorded):
    repo.commit(settings())
    packet = repo.add(test_command="test -f helper", complexity="simple")
    run(repo, "echo helper >> $(git rev-parse --git-path info/exclude); touch helper new", worktree=worktree)
    assert ("helper" in repo.packet(packet).result.output_files) == is_recorded
    assert repo.packet(packet).verified == is_recorded


@pytest.mark.parametrize("ignored", ["", ".venv/\n"], ids=["not-ignored", "ignored-as-a-folder"])
def test_a_link_that_setup_made_never_lands(repo, ignored):
    repo.commit({".gitignore": ignored} | settings(setup='ln -s "$CHARTER_CHECKOUT/.venv" .venv'))
    repo.write({".venv/tool": "real\n"})
    packet = repo.add(test_command="test -f .venv/tool")
    run(repo, "touch new; git add -A; git commit -m All", worktree=True)
    assert repo.packet(packet).verified
    assert ".venv" not in landed(repo)
    assert (repo.path / ".venv/tool").read_text() == "real\n"


def test_the_place_and_the_sandbox_are_shown_with_the_verdict(repo, tmp_path):
    repo.commit(settings())
    packet = repo.add(test_command="test -f new")
    run(repo, "touch new", worktree=True)
    charter.receipt(repo.ledger, packet, tmp_path / "receipt")
    assert "in a clean tree, with no sandbox" in repo.run("show", packet).stdout
    assert "in a clean tree, with no sandbox" in repo.run("verify", "--receipt", "receipt", cwd=tmp_path).stdout
