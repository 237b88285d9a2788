"""Commands that run other files, or leave tests out."""

import pytest

from charter.judge.frameworks.commands import command_for_files, command_without
from charter.judge.frameworks.results import Results, TestResult


def red(framework, selector):
    return TestResult(selector, "failed", None, selector, selector, framework=framework, selector=selector)


@pytest.mark.parametrize(
    ("framework", "command", "selector", "expected"),
    [
        ("pytest", "uv run pytest $ARGS", "t.py::a[$(x)]", "uv run pytest '--deselect=t.py::a[$(x)]' $ARGS"),
        ("pytest", "make test", "t.py::a", "PYTEST_ADDOPTS=--deselect=t.py::a make test"),
        ("pytest", "ruff . && pytest", "t.py::a", "export PYTEST_ADDOPTS=--deselect=t.py::a; ruff . && pytest"),
        ("jest", "npm test", "1+1", r"npm test -- '--testNamePattern=^(?! ?(?:1\+1)$)'"),
        ("jest", "jest -t calc", "a", None),
        ("vitest", "make test", "a", None),
        ("mocha", "mocha --grep calc", "a", None),
        ("node", "node --test", "", None),
        ("cargo", "cargo test -- --nocapture", "m::a", "cargo test -- --nocapture --skip m::a"),
        ("go", "go test ./... | tee log", "TestA", None),
        ("junit", "mvn test", "a", None),
    ],
)
def test_a_command_without_a_test(framework, command, selector, expected):
    assert command_without(command, [red(framework, selector)]) == expected


def test_nothing_is_offered_that_leaves_out_another_test_too():
    test = red("pytest", "t.py::test_add")
    assert command_without("pytest", [test], Results((test, red("pytest", "t.py::test_add_more")))) is None


@pytest.mark.parametrize(
    ("framework", "command", "file", "expected"),
    [
        ("pytest", "pytest -c x.py -q t/a.py::b", "t/c d.py", "pytest -c x.py -q 't/c d.py'"),
        ("pytest", "pytest", "-x.py", "pytest ./-x.py"),
        ("pytest", "make test", "t/c.py", "PYTEST_ADDOPTS=t/c.py make test"),
        ("pytest", "pytest", "t/c.js", None),
        ("unittest", "python -m unittest discover -s t", "t/c.py", "python -m unittest t/c.py"),
        ("node", "node --test --import ./setup.js a.js", "b.js", "node --test --import ./setup.js b.js"),
        ("vitest", "npm test -- a.test.ts", "b.test.ts", "npm test -- b.test.ts"),
        ("jest", "make test", "b.test.js", None),
        ("mocha", "mocha --file setup.js a.js", "b.js", "mocha --file setup.js b.js"),
        ("cargo", "cargo nextest run --locked -p a", "tests/b.rs", "cargo nextest run --workspace --locked"),
        ("go", "go test -tags=db -run A ./a", "b/b_test.go", "go test -tags=db ./b"),
        ("cargo", "cargo test --offline --test a", "tests/b.rs", "cargo test --workspace --offline"),
    ],
)
def test_a_command_for_other_files(framework, command, file, expected):
    assert command_for_files(Results(frameworks=(framework,)), command, [file]) == expected
