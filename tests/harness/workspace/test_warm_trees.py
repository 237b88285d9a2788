"""With `setup_inputs`, trees are used again, and still carry nothing from one packet to the next."""

import pytest

from charter.git.contents import Listing
from charter.judge.trees import Sweep
from tests.harness.scripts import run, settings
from tests.support import Repo


@pytest.fixture
def setups(repo, tmp_path):
    """A project that installs a file for each word in `wanted`. Returns a function that counts the runs of setup."""
    setup = f"echo >> {tmp_path}/setups; mkdir -p deps; for name in $(cat wanted); do echo fresh > deps/$name; done"
    files = {".gitignore": "deps/\ntarget/\n*.log\n", "wanted": "a b\n", "charter.toml": ""}
    repo.commit(files | settings(setup=setup, setup_inputs=["wanted"]))
    return lambda: len((tmp_path / "setups").read_text())


def work(repo, script, check="true"):
    packet = repo.add(test_command=check, complexity="simple", prove="off")
    run(repo, f"{script} && touch $CHARTER_PACKET_ID", packet, worktree=True)
    return repo.packet(packet)


def test_setup_runs_once_for_agents_and_once_for_checks_until_its_inputs_change(repo, setups):
    work(repo, "true")
    work(repo, "true")
    assert setups() == 2
    assert work(repo, "echo a > wanted", check="test -f deps/a && test ! -e deps/b").verified


def test_what_setup_made_is_not_shown_as_the_agents_work(repo):
    repo.commit(settings(setup="mkdir .venv; touch .venv/pyvenv.cfg"))
    assert work(repo, 'test -z "$(git status --porcelain)"').verified


def test_another_command_is_run_again(repo, setups):
    work(repo, "true")
    repo.commit(settings(setup="mkdir deps; touch deps/other", setup_inputs=["wanted"]))
    assert work(repo, "test -f deps/other", check="test ! -e deps/a").verified


@pytest.mark.parametrize(
    ("litter", "is_gone"),
    [
        ("touch left.log deps/extra; git stash -qa; git stash apply", "test ! -e left.log -a ! -e deps/extra"),
        ("cp -p deps/a t.log; echo stale > deps/a; touch -r t.log deps/a", "grep -x fresh deps/a"),
        ("rm deps/a", "test -f deps/a"),
        ("git branch mine; git config my.key 1", "! git config my.key && ! git rev-parse --verify -q mine"),
    ],
    ids=["added", "edited-unnoticeably", "removed", "git"],
)
def test_nothing_that_an_agent_or_a_check_left_reaches_the_next_packet(repo, setups, litter, is_gone):
    assert work(repo, litter, check=litter).verified
    assert work(repo, is_gone, check=is_gone).verified


def test_a_named_build_cache_stays(repo, setups):
    work(repo, "true", check="mkdir -p target; touch target/built")
    assert work(repo, "test ! -e target", check="test -f target/built").verified


def test_only_a_folder_beside_recorded_files_is_a_cache(tmp_path):
    paths = ["src/a", "src/target/kept", "deps/target/gone", "deps/.cache/kept"]
    Repo(tmp_path).write(dict.fromkeys(paths, ""))
    made = {"deps": Sweep(tmp_path, Listing(), []).stamps()["deps"]}
    assert Sweep(tmp_path, Listing(names_in={"src": {"a"}}), ["target", "deps/.cache"]).remove_all_but(made)
    assert [path for path in paths if not (tmp_path / path).exists()] == ["deps/target/gone"]
