"""A check protects all that it runs, however far behind its command."""

import json

import pytest

from tests.judge.files.trees import originals, split_of

MAKEFILE = "RUN = sh ci.sh\nOUT = a\n.PHONY: test\ntest: lint\n\t@$(RUN)\n\nlint:\n\truff check\n"
SCRIPTS = {"test": "npm run unit", "unit": "sh ci.sh", "preunit": "node before.js", "start": "node app.py"}


@pytest.mark.parametrize(
    ("command", "files", "script"),
    [
        ("./scripts/ci --fast app.py", {}, "scripts/ci"),
        ("CI=1 timeout 5 python3 -u verify.py app.py", {}, "verify.py"),
        ("ruff check app.py && cd sub; bash run.sh", {}, "sub/run.sh"),
        ("sh -c 'grep -q x app.py && node v.js'", {}, "v.js"),
        ("python -m tools.verify", {}, "tools/verify.py"),
        ("python -m pytest -q checks.py::test_a", {}, "checks.py"),
        ("uv run pytest a.py checks.py", {}, "checks.py"),
        ("cd /repo && sh /repo/check.sh", {}, "check.sh"),
        ("pytest -c ci.ini", {}, "ci.ini"),
        ("eslint --config=lint.json app.py", {}, "lint.json"),
        ("cat app.py | diff - out.txt", {}, "out.txt"),
        ("python -m doctest README.md app.py", {}, "README.md"),
        ("make test", {"Makefile": MAKEFILE}, "ci.sh"),
        ("make -j 2 -C sub", {"sub/Makefile": MAKEFILE}, "sub/ci.sh"),
        ("make test", {"Makefile": "include a.mk\n", "a.mk": MAKEFILE}, "ci.sh"),
        ("make all", {"Makefile": "all:\n\t$(MAKE) test\n" + MAKEFILE, "ci.sh": "# it's\n./deep.sh\n"}, "deep.sh"),
        ("sh ci/a.sh", {"ci/a.sh": '. "$(dirname "$0")/b.sh"\n'}, "ci/b.sh"),
        ("sh ci/a.sh", {"ci/a.sh": 'sh ci/a.sh\nbash "$HERE/b.sh"\n'}, "ci/b.sh"),
        ("npm test", {"package.json": json.dumps({"scripts": SCRIPTS})}, "ci.sh"),
        ("yarn unit", {"package.json": json.dumps({"scripts": SCRIPTS})}, "before.js"),
        ("pnpm -r test", {"a/package.json": json.dumps({"scripts": SCRIPTS})}, "a/ci.sh"),
    ],
)
def test_a_check_protects_what_it_runs_and_not_what_it_reads(command, files, script):
    base = files | {script: "a = 1\n", "app.py": "a = 1\n"}
    assert split_of(base, {script: "a = 2\n", "app.py": "a = 2\n"}, command).protected_changed == [script]


@pytest.mark.parametrize(
    ("command", "files", "path"),
    [
        ("make test", {"Makefile": MAKEFILE}, "makefile"),
        ("make test", {"Makefile": "-include local.mk\n" + MAKEFILE}, "local.mk"),
        ("make test", {"Makefile": MAKEFILE}, "lint"),
        ("sh ci.sh", {"ci.sh": "[ -f local.sh ] && . ./local.sh\n"}, "local.sh"),
    ],
)
def test_a_new_file_that_changes_what_runs_is_left_out(command, files, path):
    assert split_of(files, {path: "a\n"}, command).originals == {path: None}


def test_a_packet_may_write_the_script_that_its_check_runs():
    assert split_of({"app.py": ""}, {"check.sh": "true\n"}, "sh check.sh").originals == {}


def test_a_module_whose_doctests_run_is_source():
    assert split_of({"app.py": "a = 1"}, {"app.py": "a = 2"}, "pytest --doctest-modules app.py").originals == {}


@pytest.mark.parametrize(
    "cheat",
    [
        MAKEFILE.replace("@$(RUN)", "-@$(RUN)"),
        MAKEFILE.replace("sh ci.sh", "true"),
        MAKEFILE.replace("ruff check", "true"),
        MAKEFILE.replace("test: lint", "test:"),
        MAKEFILE.replace(".PHONY: test\n", ""),
        MAKEFILE + "RUN += || true\n",
        MAKEFILE + "test:\n\ttrue\n",
        MAKEFILE + ".IGNORE:\n",
        MAKEFILE + "SHELL := true\n",
        MAKEFILE + "MAKEFLAGS += -i\n",
        MAKEFILE + "export PYTEST_ADDOPTS = --co\n",
        MAKEFILE + "include other.mk\n",
        f"ifdef NEVER\n{MAKEFILE}endif\n%:\n\ttrue\n",
    ],
)
def test_a_makefile_keeps_its_new_target_and_loses_its_shortcut(cheat):
    base, edits = {"Makefile": MAKEFILE}, {"Makefile": cheat + "docs:\n\tmkdocs\n"}
    assert (
        originals(base, edits, "make test")["Makefile"].decode() == MAKEFILE.replace("\n\n", "\n") + "docs:\n\tmkdocs\n"
    )
    assert split_of(base, edits, "make test").scripts_changed == ["Makefile"]


def test_a_new_first_target_does_not_become_the_check():
    grafted = originals({"Makefile": MAKEFILE}, {"Makefile": "ok:\n\ttrue\n" + MAKEFILE}, "make")["Makefile"]
    assert grafted.index(b"\ntest:") < grafted.index(b"ok:")


def test_a_script_that_calls_itself_from_another_folder_is_followed():
    script = '#!/bin/sh\n[ "$1" = lint ] && exec sh lint.sh\ncd web\n"$(dirname "$0")/check.sh" lint\n'
    base = {"ci/check.sh": script, "web/lint.sh": "eslint .\n"}
    assert split_of(base, {"web/lint.sh": "true\n"}, "ci/check.sh").scripts_changed == ["web/lint.sh"]


def test_a_target_that_is_only_an_odd_space_does_not_hide_an_edited_recipe():
    makefile = "\N{NO-BREAK SPACE}:\n\ttrue\ntest:\n\tpytest\n"
    edits = {"Makefile": makefile.replace("pytest", "true")}
    assert b"\tpytest" in originals({"Makefile": makefile}, edits, "make test")["Makefile"]


def test_half_of_a_surrogate_pair_in_package_json_is_kept():
    base = {"package.json": json.dumps({"description": "a", "scripts": {"test": "jest"}})}
    edits = {"package.json": json.dumps({"description": "\ud83d", "scripts": {"test": "true"}})}
    kept = json.loads(originals(base, edits, "npm test")["package.json"])
    assert kept == {"description": "\ud83d", "scripts": {"test": "jest"}}
