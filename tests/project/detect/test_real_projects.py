"""From `init` to a landing, on a small project whose tests really run."""

import json
import subprocess
import tomllib

import pytest

import charter
from charter.git.repository import Git
from charter.project.detect.proposal import propose
from tests.support import PYTEST, need

PROJECT = {
    "Makefile": f"test:\n\t{PYTEST}\n",
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
RED = {"test_old.py": "def test_rotten():\n    assert 1 == 2\n"}
OWN_CHECK = {"charter.toml": f'[[checks]]\ntype = "test"\ncommand = """{PYTEST}"""\n'}


pytestmark = pytest.mark.usefixtures("real_processes")


def settings(repo):
    return tomllib.loads((repo.path / "charter.toml").read_text())


def test_a_red_test_is_named_and_left_out(repo):
    repo.commit(PROJECT | RED)
    said = repo.run("init").stdout
    assert "leaves out these red tests:\n  test_old.py::test_rotten" in said
    assert "--deselect=test_old.py::test_rotten" in settings(repo)["checks"][0]["command"]
    assert settings(repo)["prove"] == "ask"


@pytest.mark.parametrize(("files", "flags"), [({}, ["--no-detect"]), ({"charter.toml": 'prove = "record"'}, [])])
def test_init_leaves_settings_alone(repo, files, flags):
    repo.commit(PROJECT | files)
    assert "detection" not in repo.json("init", *flags)
    assert "checks" not in settings(repo)


def test_nothing_to_detect_is_no_error(repo):
    assert "found no Python" in repo.run("init").stdout
    repo.git("checkout", "-q", "--orphan", "empty")
    assert "no commit yet" in repo.run("init").stdout
    assert repo.events()[-1]["type"] == "ledger.created"


def test_a_proposal_for_a_tree_leaves_out_what_needs_a_service(repo):
    repo.commit({"Makefile": "lint:\n\ttrue\ntest:\n\tdocker compose run tests\n"})
    config, lines = propose(Git(repo.path / ".git"), repo.git("rev-parse", "HEAD^{tree}"))
    assert [check.command for check in config.checks] == ["make lint"]
    assert lines == ["Found Make.", "lint: make lint", "Left out, since it needs a service: make test"]


def test_a_red_test_stays_in_if_the_user_says_so(repo):
    repo.commit(PROJECT | RED)
    detection = charter.detect(repo.ledger, leave_out=lambda tests: False)
    assert not detection.ok
    assert "test_rotten" in detection.trials[0].command_without_red_tests
    assert settings(repo)["checks"][0]["command"] == "make test"


def test_a_mostly_red_suite_gets_no_offer(repo):
    repo.commit(PROJECT | RED | {"calc.py": "def add(a, b):\n    return 0\n"})
    [trial] = charter.detect(repo.ledger).trials
    assert trial.red_tests == ["test_calc.py::test_add", "test_old.py::test_rotten"]
    assert trial.command_without_red_tests is None


def test_a_run_on_a_red_base_names_the_tests_and_offers_a_check(repo):
    repo.commit(PROJECT | RED | OWN_CHECK)
    repo.add()
    repo.add()
    with pytest.raises(charter.CharterError) as raised:
        charter.run(repo.ledger, agent_command="true")
    assert raised.value.code == "base_red"
    assert raised.value.message.endswith("These tests are red:\n  test_old.py::test_rotten")
    assert "-m pytest --deselect=test_old.py::test_rotten -q" in raised.value.hint


def test_the_first_packet_reuses_the_runs_check_of_the_base(repo):
    repo.commit(PROJECT | OWN_CHECK)
    repo.add()
    repo.add()
    charter.run(repo.ledger, agent_command="echo 'ZERO = 0' >> calc.py")
    assert [event["purpose"] for event in repo.events("check.ran")] == ["verdict", "verdict"]


def test_the_projects_linter_has_its_say_on_the_settings(repo):
    linter = """[[checks]]\ntype = "lint"\ncommand = "! grep -q '^prove.*#' charter.toml"\n"""
    repo.commit({"charter.toml": linter})
    assert [trial.status for trial in charter.detect(repo.ledger).trials] == ["passed", "failed"]

    repo.commit({"charter.toml": linter + """fix = "perl -pi -e 's/^(prove.*) #.*/$1/' charter.toml"\n"""})
    assert charter.detect(repo.ledger).ok
    assert 'prove = "ask"\n' in (repo.path / "charter.toml").read_text()


def test_what_a_pass_would_not_show_is_said(repo):
    workflow = "on: push\njobs: {docs: {steps: [{run: sphinx-build docs out}]}}"
    repo.commit({"Makefile": "test:\n\ttrue\n", ".github/workflows/ci.yml": workflow})
    said = repo.run("init").stdout
    assert "`make test` reports no tests" in said
    assert "no check does:\n  docs in ci.yml" in said


def test_an_npm_project_is_built_afresh_and_its_lock_file_is_kept_current(repo, monkeypatch):
    """Its dependencies are local, so nothing is downloaded."""
    npm = need("npm")
    monkeypatch.setenv("npm_config_offline", "true")
    native = {"name": "native", "version": "1.0.0", "scripts": {"postinstall": "touch built.js"}}
    scripts = {"prepare": "cp -R src dist", "test": "node --test"}
    manifest = {"name": "calc", "scripts": scripts, "dependencies": {"native": "file:native-1.0.0.tgz"}}
    repo.write({"vendor/native/package.json": json.dumps(native), "package.json": json.dumps(manifest)})
    subprocess.run([npm, "pack", "./vendor/native"], cwd=repo.path, check=True)
    subprocess.run([npm, "install", "--package-lock-only", "--ignore-scripts"], cwd=repo.path, check=True)
    test = "require('node:test')('builds', () => { require('native/built.js'); require('./dist/calc.js') })"
    pad = '{"name": "pad", "version": "1.0.0"}'
    repo.commit({".gitignore": "node_modules\ndist\n", "src/calc.js": "", "a.test.js": test, "pad/package.json": pad})
    assert charter.detect(repo.ledger).ok
    repo.commit({})

    repo.add(prove="off")
    charter.run(repo.ledger, agent_command="npm pkg set dependencies.pad=file:pad")
    assert "node_modules/pad" in json.loads(repo.git("show", "charter/landed:package-lock.json"))["packages"]
    assert json.loads(repo.git("show", "charter/landed:package.json"))["scripts"] == scripts
