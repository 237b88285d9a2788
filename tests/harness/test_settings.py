"""Settings change what Charter stores and runs, and never how it decides."""

import pytest

import charter
from tests.harness.scripts import block, finish, requests_of, run
from tests.support import wait_until


def test_masking_the_word_children_does_not_cost_a_parent_its_attempts(repo):
    repo.commit({"charter.toml": 'mask = ["children"]\n'})
    plan = block(status="done", follow_up_packets=["Write part.txt"])
    agent = f"""prompt=$(cat); case "$prompt" in
        *'Role: architect'*) {plan};;
        *'What to fix'*) echo whole > whole.txt;;
        *) echo part > part.txt;; esac"""
    summary = charter.invoke(
        repo.ledger, "dev", "Build it", complexity="complex", test_command="test -f whole.txt", agent_command=agent
    )
    assert summary.packets[0].verified
    assert summary.packets[0].fix_iteration == 1


def test_masking_the_word_merge_keeps_repeated_conflicts_free(repo, tmp_path):
    repo.commit({"charter.toml": 'mask = ["merge"]\nsandbox.mode = "off"\n', "list.txt": "start\n"})
    packet = repo.add(complexity="simple", test_command="true")
    count = tmp_path / "count"
    rival = f"cd {repo.path} && echo rival $n > list.txt && git commit -qam rival && git branch -f charter/landed"
    run(repo, f"echo >> {count}; n=$(wc -l < {count}); echo own > list.txt; [ $n = 5 ] || ({rival})", worktree=True)
    assert repo.packet(packet).verified
    assert len(repo.packet(packet).requests) == 5


def test_a_watcher_takes_up_a_new_check_and_a_new_runner_together(repo):
    def settings(word):
        return f'runner = "mine"\n[runners.mine]\ncommand = "touch {word}"\n[[checks]]\ncommand = ": {word}"\n'

    repo.commit({"charter.toml": settings("old")})
    first = repo.add()
    watcher = repo.start("agent", "--exec", "--watch")
    try:
        wait_until(lambda: repo.packet(first).phase == "DONE")
        repo.commit({"charter.toml": settings("new")})
        second = repo.add()
        wait_until(lambda: repo.packet(second).phase == "DONE")
    finally:
        watcher.terminate()
        finish(watcher)
    assert requests_of(repo, second)[0].checks[0].command == ": new"
    assert repo.packet(second).result.output_files == ("new",)


@pytest.mark.parametrize("path", ["gone.txt", "folder/gone.txt", "gone/only.txt"])
def test_a_check_never_reads_the_checkouts_copy_of_a_deleted_file(repo, path):
    repo.commit({path: "text\n", "folder/kept.txt": "text\n"})
    packet = repo.add(complexity="simple", test_command=f"test -f {repo.path}/{path}")
    run(repo, f"rm -f {path}; rmdir gone 2>/dev/null; true", worktree=True)
    assert repo.packet(packet).phase == "FAILED"
    assert str(repo.path) not in requests_of(repo, packet)[0].checks[0].command


def test_a_check_may_use_a_tool_that_only_the_checkout_has(repo):
    repo.commit({".gitignore": ".tools/\n", "sub/file.txt": "text\n"})
    repo.write({"sub/.tools/check.sh": "test -f new.txt\n"})
    packet = repo.add(test_command=f"sh {repo.path}/sub/.tools/check.sh")
    run(repo, "touch new.txt", worktree=True)
    assert repo.packet(packet).verified
