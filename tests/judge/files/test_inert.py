"""A change that only adds tests, whose files do nothing to the old ones as they load."""

import pytest

from tests.judge.files.trees import ADD, PYTHON, TEST_ADD, split_of

BASE = PYTHON | {
    "a.test.js": "const a = require('./a')\ndescribe('a', () => {\n  it('a', () => a.f())\n})\n",
    "src/lib.rs": "fn f() {}\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn a() { f(); }\n}\n",
}
NEW = {
    "tests/test_add.py": TEST_ADD + "@@\ndef test_more(): ...\n",
    "tests/test_new.py": "import calc\n@@\ndef test_more(): ...\n",
    "a.test.js": BASE["a.test.js"] + "@@\nit('b', () => { a.f = 1 })\n",
    "b.test.js": "import a from './a'\n@@\nit('b', f)\n",
    "a_test.go": 'package a\nimport "testing"\n@@\nfunc TestB(t *testing.T) { f() }\n',
    "src/lib.rs": BASE["src/lib.rs"][:-2] + "@@\n#[test]\nfn b() { f(); }\n}\n",
}
FIXTURE = "import pytest\n@pytest.fixture\ndef six():\n    return 6\n"


@pytest.mark.parametrize(
    ("path", "code", "is_inert"),
    [
        ("tests/test_new.py", "CASES = [1, Path('a')]\n@pytest.mark.parametrize('a', CASES)", True),
        ("tests/test_new.py", "class TestA(TestCase):\n def setUp(self): calc.a = 1\n @patch('a')\n def test_a(self): ...", True),  # noqa: E501
        ("tests/test_add.py", FIXTURE, True),
        ("tests/test_new.py", "calc.add = max", False),
        ("tests/test_new.py", "sys.modules['calc'] = None", False),
        ("tests/test_new.py", "a = setattr(calc, 'add', max)\na = 1", False),
        ("tests/test_new.py", "patch('calc.add').start()", False),
        ("tests/test_new.py", "class A:\n    calc.add = max", False),
        ("tests/test_new.py", "def helper(a=change()): ...", False),
        ("tests/test_new.py", "@change", False),
        ("tests/test_new.py", "del calc.add", False),
        ("tests/test_new.py", "pytest_plugins = ['a']", False),
        ("tests/test_new.py", FIXTURE.replace("fixture", "fixture(autouse=True)"), False),
        ("tests/test_add.py", "import fake as calc", False),
        ("tests/test_add.py", "from fake import *", False),
        ("tests/test_add.py", "class calc: ...", False),
        ("tests/test_add.py", "def setup_module(): ...", False),
        ("tests/test_add.py", "    assert calc", False),
        ("a.test.js", "const { g } = require('./g')", True),
        ("b.test.js", "describe('b', () => { beforeEach(() => f()); it.each([1])('c', f) })", True),
        ("a.test.js", "describe('b', () => { const a = [1]; for (const b of a) it(b.toString(), f) })", True),
        ("b.test.js", "beforeEach(() => f())", False),
        ("b.test.js", "describe('b', () => { a.f = g })", False),
        ("b.test.js", "import './patch'", False),
        ("b.test.js", "(() => { a.f = g })()", False),
        ("a.test.js", "jest.mock('./a')", False),
        ("a.test.js", "it.only('c', f)", False),
        ("a_test.go", "var cases = []int{1}\nfunc helper() { f() }", True),
        ("a_test.go", "func init() {}", False),
        ("a_test.go", "var _ = change()", False),
        ("a_test.go", "func max(a, b int) int { return a }", False),
        ("a_test.go", 'func (Box) String() string { return "" }', False),
        ("src/lib.rs", "fn helper() {}", True),
        ("src/lib.rs", "fn f() {}", False),
        ("src/lib.rs", "impl PartialEq for A {}", False),
    ],
    ids=lambda value: str(value)[-30:],
)  # fmt: skip
def test_new_code_beside_a_new_test(path, code, is_inert):
    assert split_of(BASE, {path: NEW[path].replace("@@", code)}).only_adds_inert_tests == is_inert


@pytest.mark.parametrize(
    ("path", "content", "is_inert"),
    [
        ("calc.py", ADD + "LOG = logging.getLogger()\n@dataclass\nclass A: ...\n", True),
        ("tests/conftest.py", FIXTURE, True),
        ("tests/conftest.py", FIXTURE.replace("six", "calc"), False),
        ("tests/conftest.py", "def pytest_collection_modifyitems(items): ...\n", False),
        ("tests/data.json", "{}", False),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-x'\n", False),
        ("patches.py", "import calc\ncalc.add = max\n", False),
    ],
)
def test_another_file_beside_a_new_test(path, content, is_inert):
    edits = {"tests/test_new.py": NEW["tests/test_new.py"].replace("@@", ""), path: content}
    assert split_of(BASE, edits).only_adds_inert_tests == is_inert
