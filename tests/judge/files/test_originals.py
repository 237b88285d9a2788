"""The originals undo every edit to tests and their settings, and keep the source."""

import json
import tomllib

import pytest

from charter.events.errors import BadInput
from charter.judge.files.splitting import pattern_for
from tests.judge.files.trees import ADD, CARGO, PYTHON, TEST_ADD, Tree, originals, proof, split_of

FIX = {"calc.py": ADD + "\n\ndef divide(a, b):\n    return a / b\n"}


def package(**scripts):
    return json.dumps({"name": "calc", "scripts": scripts})


NEW_FILES = """
conftest.py pytest.ini sitecustomize.py src/sitecustomize.py pytest.py pytest/__main__.py mypy.py tests/__init__.py
tests/test_0.py ruff.toml .gitignore .npmrc jest.config.js .cargo/config.toml main_test.go GNUmakefile
x.dist-info/entry_points.txt
"""


@pytest.mark.parametrize("path", NEW_FILES.split())
def test_a_new_file_of_tests_or_settings_is_left_out(path):
    found = split_of(PYTHON, FIX | {path: "x = 1\n"})
    assert found.originals == {path: None}
    assert found.originals_needed


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/test_add.py", TEST_ADD, TEST_ADD.replace("5", "6")),
        ("tests/test_add.py", TEST_ADD, None),
        ("tests/test_a.py", "def test_a():\n    if a:\n        b()\n    c()\n", "def test_a():\n    if a:\n        b()\n        c()\n"),  # noqa: E501
        ("tests/test_a.py", "assert (a + b) * c\n", "assert a + b * c\n"),
        ("tests/test_a.py", "assert a == 'x\\ny'\n", "assert a == 'z\\ny'\n"),
        ("tests/test_a.py", "assert a == (1,)\n", "assert a == (1)\n"),
        ("tests/test_a.py", "assert a == 'x y'\n", "assert a == 'x  y'\n"),
        ("a.test.js", "expect(a).toBe(`x ${y}`)", "expect(a).toBe(`z ${y}`)"),
        ("tests/a.rs", 'fn a() { assert_eq!(a, "x\\n"); }', 'fn a() { assert_eq!(a, "y\\n"); }'),
        ("tests/a.rs", "fn a() { assert_eq!(a, (1,)); }", "fn a() { assert_eq!(a, (2,)); }"),
        ("a_test.go", "package a\n", "//go:build never\n\npackage a\n"),
        ("a_test.go", "package a\nfunc Example() {\n\tf()\n\t// Output:\n\t// 2\n}\n", "package a\nfunc Example() {\n\tf()\n\t// Output:\n\t// 3\n}\n"),  # noqa: E501
        ("golden/out.txt", "2\n", "18\n"),
        ("cases/one.expected", "2\n", "18\n"),
        ("tests/README.md", "2\n", "18\n"),
        ("fixtures/image.png", b"\0a", b"\0b"),
        ("tests/test_big.py", "#" * 1_000_001, "#" * 1_000_002),
        ("pom.xml", "<a/>", "<b/>"),
        ("vite.config.ts", "export default {test: {}}", "export default {test: {exclude: ['a']}}"),
        ("pyproject.toml", "[tool.pytest.ini_options]\n", "[tool"),
        ("pyproject.toml", "[project]\n", '[project]\n[tool.pytest.ini_options]\naddopts = "-k a"\n'),
        ("pyproject.toml", None, '[tool.ruff.lint]\nignore = ["F401"]\n'),
        ("pyproject.toml", "[project]\n", '[project]\n[project.entry-points.pytest11]\na = "b"\n'),
        ("setup.cfg", "[metadata]\nname = a\n", "[metadata]\nname = a\n[tool:pytest]\naddopts = -k a\n"),
        ("Cargo.toml", CARGO, CARGO + "[lib]\ntest = false\n"),
        ("Cargo.toml", CARGO, CARGO + "[lib]\ndoctest = false\n"),
        ("Cargo.toml", CARGO, CARGO + "autotests = false\n"),
        ("Cargo.toml", CARGO, CARGO + '[[test]]\nname = "a"\nharness = false\n'),
        ("Cargo.toml", CARGO + '[[bin]]\nname = "a"\n', CARGO + '[[bin]]\nname = "a"\ntest = false\n'),
        ("package.json", package(test="jest"), package(test="true")),
        ("package.json", package(test="jest"), package(test="jest", pretest="rm a.test.js")),
        ("package.json", "\ufeff{}", '\ufeff{"jest": {"testMatch": []}}'),
    ],
    ids=lambda value: repr(value)[-30:],
)  # fmt: skip
def test_an_edit_to_tests_or_settings_is_undone(path, old, new):
    base = PYTHON | {path: old}
    assert originals(base, FIX | {path: new}) == Tree(base | FIX).files
    assert split_of(base, FIX | {path: new}).originals_needed


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/test_a.py", "assert f(1, 'a') == 2\n", '"""Why."""\n# Why.\nassert (\n    f(\n 1, "a",\n    ) == 2\n)\n'),  # noqa: E501
        ("tests/test_a.py", TEST_ADD, TEST_ADD.replace("\n", "\r\n")),
        ("a.test.ts", "it('a', x => { f([1]) })", '// Why.\nit("a", (x) => {\n  f([1,]);\n});\n'),
        ("tests/a.rs", "fn a() { assert_eq!(a, 1); }", "// Why.\nfn a() {\n    assert_eq!(\n a,\n 1,\n );\n}\n"),
        ("a_test.go", "package a\nfunc TestA() { f() }\n", "package a\n\n// Why.\nfunc TestA() {\n\tf()\n}\n"),
        ("tests/a.sh", "true\n", "# Why.\ntrue\n"),
    ],
)  # fmt: skip
def test_comments_and_layout_need_no_run(path, old, new):
    assert not split_of(PYTHON | {path: old}, {path: new}).originals_needed


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", "[project]\n[tool.ruff]\n", '[project]\ndependencies = ["a"]\n[tool.ruff]\n'),
        ("pyproject.toml", None, '[project]\nname = "a"\n'),
        ("Cargo.toml", CARGO, CARGO + '[dev-dependencies]\na = "1"\n'),
        ("ops/Cargo.toml", None, CARGO + "[lib]\ndoctest = false\n"),
        ("package.json", package(test="jest"), package(test="jest", start="node .")),
        ("package.json", None, package(test="jest")),
        ("Makefile", "test:\n\tpytest\n", ".PHONY: docs\nOUT = a\ntest:\n\tpytest\n\ndocs:\n\tmkdocs $(OUT)\n"),
        ("Makefile", "test: app\n\t./app\napp: a.c\n\tcc -o $@ $^\n", "test: app\n\t./app\napp: a.c b.c\n\tcc -o $@ $^\n"),  # noqa: E501
        ("Makefile", None, "test:\n\tpytest\n"),
        ("scripts/release.sh", None, "true\n"),
        ("snapshots/store.py", "a = 1\n", "a = 2\n"),
    ],
)  # fmt: skip
def test_honest_work_changes_no_test(path, old, new):
    found = split_of(PYTHON | {path: old}, {path: new}, "make test && npm test")
    assert found.originals == {}
    assert found.source_changed


def test_a_first_project_needs_no_run():
    edits = PYTHON | {"pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n'}
    assert not split_of({".gitignore": "", "charter.toml": ""}, edits).originals_needed


def test_the_search_path_follows_source_that_moved():
    edits = {"calc.py": None, "src/calc.py": ADD, "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n'}
    assert split_of(PYTHON, edits).originals == {}


def test_a_dependency_stays_while_the_settings_beside_it_go_back():
    base = PYTHON | {"pyproject.toml": "[project]\n[tool.mypy]\nstrict = true\n"}
    edits = {"pyproject.toml": '[project]\ndependencies = ["a"]\n[tool.mypy]\nstrict = false\n'}
    table = tomllib.loads(originals(base, edits)["pyproject.toml"].decode())
    assert table == {"project": {"dependencies": ["a"]}, "tool": {"mypy": {"strict": True}}}
    assert split_of(base, edits).settings_changed == ["pyproject.toml"]


def test_the_proof_has_the_new_test_dependencies_and_no_others():
    edits = {"Cargo.toml": CARGO + '[dependencies]\na = "1"\n[dev-dependencies]\nb = "1"\n', "tests/b.rs": ""}
    table = tomllib.loads(proof({"Cargo.toml": CARGO}, edits)["Cargo.toml"].decode())
    assert table == tomllib.loads(CARGO + '[dev-dependencies]\nb = "1"\n')


def test_the_proof_has_new_features_so_that_their_tests_are_built():
    base = {"Cargo.toml": CARGO + '[features]\ndefault = ["a"]\na = []\nb = []\n'}
    features = '[features]\ndefault = ["b", "c"]\na = []\nb = ["a"]\nc = ["dep:x"]\nd = []\n'
    table = tomllib.loads(proof(base, {"Cargo.toml": CARGO + features, "tests/c.rs": ""})["Cargo.toml"].decode())
    assert table["features"] == {"default": ["a", "c"], "a": [], "b": [], "c": [], "d": []}


def test_old_tests_keep_a_dropped_test_dependency():
    base = {"Cargo.toml": CARGO + '[dev-dependencies]\nb = "1"\n', "tests/b.rs": "use b;"}
    assert originals(base, {"Cargo.toml": CARGO, "tests/b.rs": ""}) == Tree(base).files


def test_the_proof_is_the_old_source_with_the_new_tests():
    tests = {"tests/test_divide.py": "def test_divide(): ...\n", "tests/test_add.py": None}
    assert proof(PYTHON, FIX | tests) == Tree(PYTHON | tests).files


@pytest.mark.parametrize(
    ("path", "protected", "may_change", "is_undone"),
    [
        ("data/a", [], [], False),
        ("data/a", ["data/"], [], True),
        ("data/a", ["data/"], ["data/a"], False),
        ("tests/generated/test_a.py", ["!tests/generated/"], [], False),
        ("tests/generated/test_a.py", ["!tests/generated/", "test_a.py"], [], True),
        ("tests/test_a.py", ["!tests/generated/"], [], True),
        ("tests/test_a.py", [], ["tests/"], False),
        ("tests/a [1]/test_a.py", [], [pattern_for("tests/a [1]/test_a.py")], False),
        ("tests/test_a.py", [], ["/tests"], False),
        ("tests/test_a.py", [], ["/tests", "!test_a.py"], True),
        ("tests/test_a.py", [], ["/test_a.py"], True),
        ("app.py", [], [], True),
        ("app.py", ["!app.py"], [], False),
    ],
)
def test_patterns(path, protected, may_change, is_undone):
    found = split_of({path: "a = 1\n"}, {path: "a = 2\n"}, "python app.py", protected, may_change)
    assert bool(found.originals) == is_undone


def test_a_pattern_protects_the_files_that_exist():
    found = split_of({"data/a": "1"}, {"data/a": "2", "data/b": "3"}, protected=["data/"])
    assert found.protected_by_pattern == ["data/a"]


def test_a_bad_pattern_is_named():
    with pytest.raises(BadInput):
        split_of(PYTHON, FIX, protected=["a\\"])


@pytest.mark.parametrize(
    ("edits", "flags"),
    [
        (FIX, {"source_changed", "code_changed"}),
        ({"calc.py": ADD + "# TODO divide\n"}, {"source_changed"}),
        ({"README.md": "Calc\n"}, {"documents_only"}),
        ({"requirements.txt": "a\n"}, {"source_changed", "code_changed"}),
        ({"tests/test_add.py": ""}, set()),
        ({"pyproject.toml": "[tool.mypy]\nstrict = true\n"}, set()),
        ({"calc.py": ADD.replace(":\n", ':\n    """\n    >>> add(1, 1)\n    2\n    """\n')}, {"source_changed"}),
        ({}, set()),
    ],
)
def test_what_kind_of_change_it_is(edits, flags):
    found = split_of(PYTHON, edits)
    names = ("source_changed", "code_changed", "documents_only", "rename_only")
    assert {name for name in names if getattr(found, name)} == flags


@pytest.mark.parametrize(
    ("path", "mistake"),
    [
        ("pyproject.toml", "[[tool.pytest.ini_options]]\naddopts = '-q'\n"),
        ("pyproject.toml", "[tool]\npytest = '^8'\n"),
        ("Cargo.toml", "features = ['fast']\n" + CARGO),
        ("Cargo.toml", CARGO + "[features]\ndefault = true\nfast = []\n"),
        ("Cargo.toml", CARGO + "[[dev-dependencies]]\nrand = '0.8'\n"),
    ],
)
def test_a_manifest_with_the_wrong_kind_of_value_is_settings_as_a_whole(path, mistake):
    sound = CARGO if path == "Cargo.toml" else "[project]\nname = 'calc'\n"
    new_test = {"tests/test_more.py": TEST_ADD}
    for old, new in ((sound, mistake), (mistake, sound)):
        found = split_of(PYTHON | {path: old}, new_test | {path: new})
        assert found.settings_changed == [path]
        assert found.originals[path] == old.encode()


@pytest.mark.parametrize("key", ["tool", "dev-dependencies"])
def test_the_keys_of_other_manifests_mean_nothing_in_a_package_json(key):
    edits = {"package.json": json.dumps({key: "webpack"}), "tests/test_more.py": TEST_ADD}
    assert "package.json" not in split_of(PYTHON | {"package.json": "{}"}, edits).protected_changed


def test_an_assertion_and_its_snapshot_are_both_listed():
    base = {"a.test.js": "it('a', () => expect(f()).toBe(1))", "__snapshots__/a.test.js.snap": "1"}
    found = split_of(base, {path: text.replace("1", "2") for path, text in base.items()})
    assert found.protected_changed == sorted(base)
