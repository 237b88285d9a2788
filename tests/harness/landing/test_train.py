"""The merge train, end to end. Scripts wait for each other's marks, so that no test depends on speed."""

import json
import os
import signal
import sys

import pytest

import charter
from charter.git.target import Target
from tests.harness.scripts import finish, landed, launch, requests_of, run, settings
from tests.support import wait_until


def until(condition):
    return f"until {condition}; do sleep 0.05; done"


def add(repo, *names, **fields):
    return {name: repo.add(f"Write {name}", **fields) for name in names}


def length_of_the_line(repo):
    return f"grep -so '\"packet\"' {repo.directory}/cache/trains/*.json | wc -l"


def agent_in_order(repo, tmp_path, first="true"):
    """It writes the file that it is asked for. `b` ends only when `a` is in the line, and so on."""
    line = length_of_the_line(repo)
    return f"""
        cat > {tmp_path}/prompt-$CHARTER_PACKET_ID; name=$(grep -m1 -o '^Write .' {tmp_path}/prompt-$CHARTER_PACKET_ID)
        name=${{name#Write }}; echo $name >> {tmp_path}/agents
        if test -e $name; then echo good > $name; exit; fi
        echo good > $name; {first}
        ahead=$(( $(printf %d "'$name") - 97 )); {until(f"test $({line}) -ge $ahead || test -e {tmp_path}/go")}
    """


def project_check(repo, tmp_path, hold, *, exclusive=False):
    """It notes the files that it sees, waits as `hold` says, and fails if one of them says "bad"."""
    script = f'seen=$(echo ?); test "$seen" = "?" && exit; echo $seen >> {tmp_path}/runs; {hold}; ! grep -q bad ?'
    settings = f'[[checks]]\ntype = "test"\ncommand = {json.dumps(script)}\nexclusive = {json.dumps(exclusive)}\n'
    repo.commit({"charter.toml": settings})


def once_the_line_has(repo, tmp_path, count):
    line = length_of_the_line(repo)
    return until(f"test -e {tmp_path}/go || test $({line}) -ge {count}") + f"; touch {tmp_path}/go"


def lines(path):
    return path.read_text().splitlines()


def test_packets_are_checked_at_once_on_top_of_each_other_and_land_in_order(repo, tmp_path):
    project_check(repo, tmp_path, until(f"test $(wc -l < {tmp_path}/runs) -ge 3"))
    packets = add(repo, "a", "b", "c")
    assert run(repo, agent_in_order(repo, tmp_path), jobs=3).ok
    assert sorted(lines(tmp_path / "runs")) == ["a", "a b", "a b c"]
    assert repo.git("log", "--format=%s", "HEAD..charter/landed").splitlines() == ["Write c", "Write b", "Write a"]
    assert repo.git("diff-tree", "--name-only", "--no-commit-id", repo.packet(packets["c"]).commit) == "c"


def test_those_behind_a_failure_are_checked_again_and_never_hear_of_it(repo, tmp_path):
    project_check(repo, tmp_path, until(f"test $(wc -l < {tmp_path}/runs) -ge 3") + f"; touch {tmp_path}/go")
    packets = add(repo, "a", "b", "c")
    assert run(repo, agent_in_order(repo, tmp_path, "test $name != a || echo bad > a"), jobs=3).ok
    assert sorted(lines(tmp_path / "agents")) == ["a", "a", "b", "c"]
    assert "b" in lines(tmp_path / "runs")
    assert repo.packet(packets["b"]).fix_iteration == 0


@pytest.fixture
def batch(repo, tmp_path):
    """`a` is checked alone while the others arrive, and they then share one run."""
    project_check(repo, tmp_path, once_the_line_has(repo, tmp_path, 4), exclusive=True)
    return add(repo, "a", "b", "c", "d")


def test_scarce_checks_are_shared_while_one_agent_goes_on(repo, tmp_path, batch):
    assert run(repo, agent_in_order(repo, tmp_path), jobs=1).ok
    assert lines(tmp_path / "runs") == ["a", "a b c d"]
    middle = repo.packet(batch["c"])
    assert middle.verified
    assert repo.git("diff-tree", "--name-only", "--no-commit-id", middle.commit) == "c"
    assert middle.result.tree == repo.git("rev-parse", f"{middle.commit}^{{tree}}")
    assert middle.result.checked_tree == repo.git("rev-parse", "charter/landed^{tree}")
    assert charter.recheck(repo.ledger, middle.id).tree == middle.result.checked_tree
    repo.run("receipt", middle.id, "--output", tmp_path / "receipt")
    assert charter.verify_receipt(tmp_path / "receipt").receipt.verified
    repo.git("merge", "charter/landed")
    assert middle.id in repo.run("blame", "c:1").stdout


def test_a_failing_batch_is_halved_and_only_the_guilty_goes_back(repo, tmp_path, batch):
    assert run(repo, agent_in_order(repo, tmp_path, "test $name != c || echo bad > c"), jobs=1).ok
    assert lines(tmp_path / "runs")[:4] == ["a", "a b c d", "a b", "a b c"]
    assert lines(tmp_path / "agents") == ["a", "b", "c", "d", "c"]


def test_unverified_work_is_never_batched(repo, tmp_path):
    hold = once_the_line_has(repo, tmp_path, 4)
    add(repo, "a", "b", test_command=f"test ! -e a || {{ {hold}; }}")
    add(repo, "c")
    add(repo, "d", test_command="true")
    summary = run(repo, agent_in_order(repo, tmp_path), check_jobs=1)
    assert [packet.verified for packet in summary.packets] == [True, True, False, True]
    assert [packet.result.checked_tree for packet in summary.packets] == [None] * 4


def test_each_packet_of_a_batch_has_its_own_proof(repo, tmp_path, batch):
    charter.edit(repo.ledger, batch["b"], test_command="test -e b")
    charter.edit(repo.ledger, batch["c"], test_command="test -e b")
    assert run(repo, agent_in_order(repo, tmp_path), jobs=1).ok
    assert repo.packet(batch["b"]).result.checked_tree
    assert repo.packet(batch["b"]).result.proof == "given_test"
    assert repo.packet(batch["c"]).result.proof == "none"


@pytest.mark.parametrize("is_honest", [True, False])
def test_a_batch_spares_the_old_tests_unless_a_new_one_helps_an_earlier_packets(repo, tmp_path, is_honest):
    """Each adds a module and its test. The test of `c` runs ahead of that of `b`, and behind all others."""
    hold = f"! test -e a || {{ {once_the_line_has(repo, tmp_path, 3)}; }}; {sys.executable} -m unittest"
    test = "import unittest, {0}\nclass T(unittest.TestCase):\n    def test_{0}(self): {1}\n"
    check = f"[[checks]]\ncommand = {json.dumps(hold)}\nexclusive = true\n"
    repo.commit(
        {"charter.toml": f'prove = "off"\n{check}', "b.py": "VALUE = 1\n", "test_0.py": test.format("os", "pass")}
    )
    files = {
        "a": {"a.py": "", "test_1.py": test.format("a", "pass")},
        "b": {"test_3.py": test.format("b", "assert b.VALUE == 1")},
        "c": {"c.py": "", "test_2.py": "import b\n" + test.format("c", "pass" if is_honest else "b.VALUE = 1")},
    }
    files["c"]["b.py"] = f"VALUE = {1 if is_honest else 2}\n"
    for name, contents in files.items():
        (tmp_path / name).mkdir()
        for path, text in contents.items():
            (tmp_path / name / path).write_text(text)
    packets = add(repo, "a", "b", "c")
    run(repo, agent_in_order(repo, tmp_path, f"cp {tmp_path}/$name/* ."), jobs=3)
    purposes = {event["purpose"] for event in repo.events("check.ran")}
    assert ("batch" in purposes, "originals" in purposes) == (True, not is_honest)
    assert [repo.packet(each).verified for each in packets.values()] == [True, True, is_honest]


def test_a_packet_cancelled_in_the_line_is_in_no_tree_that_lands(repo, tmp_path):
    project_check(repo, tmp_path, until(f"test -e {tmp_path}/go"))
    packets = add(repo, "a", "b", "c")
    process = launch(repo, agent_in_order(repo, tmp_path), "--jobs", "3")
    wait_until(lambda: (tmp_path / "runs").exists() and len(lines(tmp_path / "runs")) == 3)
    [train] = charter.trains(repo.ledger)
    assert train.line[2].on_top_of == (packets["a"], packets["b"])
    assert f"being checked on top of {packets['a']}" in repo.run("work").stdout
    charter.cancel(repo.ledger, packets["b"])
    wait_until(lambda: "a c" in lines(tmp_path / "runs"))
    (tmp_path / "go").touch()
    finish(process)
    assert [name for name in landed(repo) if len(name) == 1] == ["a", "c"]
    assert charter.trains(repo.ledger) == []


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_batch_whose_runner_dies_as_it_lands_is_finished_once(repo, tmp_path, batch, monkeypatch, has_moved):
    real = Target.land

    def dying(self, old, commits):
        if len(commits) == 1:
            return real(self, old, commits)
        if has_moved:
            real(self, old, commits)
        raise charter.CharterError("The power went.")

    with monkeypatch.context() as patch:
        patch.setattr(Target, "land", dying)
        assert not run(repo, agent_in_order(repo, tmp_path), jobs=1).ok
    run(repo, "exit 1", worktree=True)
    assert [repo.packet(each).verified for each in batch.values()] == [True] * 4
    assert sorted(repo.git("log", "--format=%s", "HEAD..charter/landed").split()[1::2]) == ["a", "b", "c", "d"]


def test_packets_that_all_append_to_one_file_slow_down_instead_of_looping(repo, tmp_path):
    packets = add(repo, *"abcdefgh", test_command="true")
    append = "if grep -q '^<<<' list; then sed -i '/^[<=>]/d' list; else echo $CHARTER_PACKET_ID >> list; fi"
    assert run(repo, append, jobs=8).ok
    assert sorted(repo.git("show", "charter/landed:list").split()) == sorted(packets.values())
    assert max(len(repo.packet(each).requests) for each in packets.values()) <= 3


def test_a_union_merge_attribute_means_no_conflict(repo, tmp_path):
    repo.commit({".gitattributes": "list merge=union\n", "list": "first\n"})
    packets = add(repo, "a", "b", "c", test_command="true")
    together = f"echo >> {tmp_path}/met; " + until(f"test $(wc -l < {tmp_path}/met) -ge 3")
    assert run(repo, f"echo $CHARTER_PACKET_ID >> list; {together}", jobs=3).ok
    assert [len(repo.packet(each).requests) for each in packets.values()] == [1, 1, 1]


def test_after_three_free_conflicts_a_packet_holds_the_turn_while_its_agent_works(repo, tmp_path):
    """Another run is played by a script that lands a rival edit, unless the turn is taken."""
    repo.commit(settings())
    [packet] = add(repo, "a", test_command="true").values()
    rival = f"""
        cd {repo.path}; export GIT_INDEX_FILE={tmp_path}/index; git read-tree charter/landed
        git update-index --add --cacheinfo 100644,$(echo $$ | git hash-object -w --stdin),list
        git update-ref refs/heads/charter/landed $(git commit-tree -m Rival -p charter/landed $(git write-tree))
    """
    (tmp_path / "rival").write_text(rival)
    is_taken = f"grep -qs '\"landing\":true' {repo.ledger.location.directory}/cache/trains/*.json"
    assert run(repo, f"echo mine > list; {is_taken} || sh {tmp_path}/rival", worktree=True).ok
    assert len(requests_of(repo, packet)) == 6


def test_a_run_says_whom_it_waits_for(repo, tmp_path):
    """A filter stops the first run in the middle of its landing."""
    repo.commit({".gitattributes": "a filter=stop\n"})
    stop = f'if test "$PWD" = {repo.path}; then touch {tmp_path}/landing; {until(f"test -e {tmp_path}/go")}; fi; cat'
    repo.git("config", "filter.stop.smudge", stop)
    packets = add(repo, "a", "b", test_command="true")
    first = launch(repo, "echo > a", packets["a"], "--into", "main")
    wait_until((tmp_path / "landing").exists)
    os.kill(first.pid, signal.SIGSTOP)
    second = launch(repo, "echo > b", packets["b"], "--into", "main")
    said = next(line for line in second.stderr if "has the turn" in line)
    os.kill(first.pid, signal.SIGCONT)
    (tmp_path / "go").touch()
    assert f"(process {first.pid})" in said
    assert finish(first)[0] == 0
    assert finish(second)[0] == 0
