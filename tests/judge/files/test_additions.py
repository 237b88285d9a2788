"""What a change adds to the source: wrong bodies for its functions, and their signatures."""

import asyncio
import shutil
import subprocess

import pytest

from charter.judge.files.additions import VARIANTS, new_signatures, source_of_test, with_wrong_bodies
from tests.frameworks.projects import CLIENTS
from tests.judge.files.trees import ADD, PYTHON, Tree
from tests.support import need


def wrong(base, edits, variant=0):
    overlay = with_wrong_bodies(Tree(base), Tree(base | edits), list(edits))[variant]
    return {path: data.decode() for path, data in overlay.items()}


def notices(source, test):
    """Whether the test fails with some variant. It must pass on the source, and each variant must load."""
    failed = []
    for version in (source, *(wrong({}, {"a.py": source}, each).get("a.py", source) for each in VARIANTS)):
        names = {"pytest": pytest, "asyncio": asyncio, "__name__": "a"}
        exec(version, names)
        try:
            exec(test, names)
            failed.append(False)
        except (Exception, pytest.fail.Exception):
            failed.append(True)
    assert not failed[0]
    return any(failed)


CLASS = (
    "class A:\n\tdef __init__(self):\n\t\tself.a = 1\n\tdef __len__(self): return 1\n\tdef __str__(self): return 'a'\n"
)
MANAGER = "import contextlib\n@contextlib.contextmanager\ndef f():\n    yield 1\n"


@pytest.mark.parametrize(
    ("source", "only_calls", "looks"),
    [
        ("def f(): return None", "f()", "assert f() is None"),
        ("def f(): return 0", "assert f() is not None", "assert f() == 0"),
        ("def f(): return 1", "assert callable(f)", "assert f()"),
        ("def f(): return []", "print(f())", "assert not f()"),
        ("def f():\n    # Why.\n    if 1:\n        raise KeyError\n", "f", "with pytest.raises(KeyError): f()"),
        ("def f(a):\r\n    '''Adds.'''\r\n    a.append(1)\r\n", "f([])", "a = []; f(a); assert a"),
        ("def f():\n    yield 1\n", "list(f())", "assert list(f()) == [1]"),
        ("async def f():\n    return 1\n", "asyncio.run(f())", "assert asyncio.run(f()) == 1"),
        (MANAGER, "with f(): pass", "with f() as a: assert a == 1"),
        ("f = lambda: 1", "f()", "assert f() == 1"),
        (CLASS, "len(A()), str(A())", "assert A().a == 1"),
        ("def one(): return 1\ndef two(): return one() + 1\nA = two() + 1\ndef f(): return 1", "f()", "assert f() == 1"),  # noqa: E501
        ("def keep(f): return f\n@keep\ndef f(): return 1", "f()", "assert f() == 1"),
        (CLASS + "B = A().a\ndef f(b=len(A())): return 1", "f()", "assert f() == 1"),
        ("def f(): return 1\nif __name__ == '__main__':\n    f()", "f()", "assert f() == 1"),
    ],
)  # fmt: skip
def test_only_a_test_that_looks_at_what_a_function_does_notices(source, only_calls, looks):
    assert not notices(source, only_calls)
    assert notices(source, looks)


@pytest.mark.parametrize(
    "edits",
    [
        {"calc.py": ADD.replace("+", "-") + "DIGITS = 2\n"},
        {"calc.py": ADD.replace("add", "plus").replace("a + b", "b + a")},
        {"calc.py": "", "sums.py": ADD.replace("a + b", "b + a")},
        {"tests/test_more.py": "def helper(): return 1\n", "conftest.py": "def helper(): return 1\n"},
        {"src/lib.rs": "#[cfg(test)]\nmod tests {\n    fn helper() -> u8 { 1 }\n}\n"},
        {"src/lib.rs": "fn a() -> impl Fn() { || () }\nconst fn b() -> u8 { 1 }\nconst B: u8 = b();\n"},
        {"a.py": "A = defaultdict(factory=lambda: 1)\n", "a.js": "define({ setup() { return 1 } })\n"},
        {"a.py": "class A(Protocol):\n    def f(self): ...\n"},
        {"a.py": "def cases(): return [1]\n", "test_a.py": "@parametrize('a', cases())\ndef test_a(a): ...\n"},
        {"a.js": "function f() { return [] }\n", "a.test.js": "describe('a', () => { f().map(g) })\n"},
        {"a.go": "package a\nfunc f() int { return 1 }\nfunc init() { f() }\n"},
    ],
)
def test_what_stays_as_it_is(edits):
    assert wrong(PYTHON, edits) == {}


JAVASCRIPT = """
function a(x) { return x }
const b = (x) => ({ x })
exports.c = async function () { return 1 }
class Base { constructor() { this.base = 1 } }
class D extends Base { constructor() { super()
  this.d = 1 } get e() { return 1 } set e(x) { this.d = x } *f() { yield 1 } }
const g = { h() { return 1 } }
setTimeout(async () => console.log([a(1), b(1).x, await exports.c(), new D().d, new D().e, ...new D().f(), g.h()].join(" ")))
"""  # noqa: E501
TYPESCRIPT = """
function a(x: number): number { return x }
const b = <T,>(x: T): T => x
function c(): Promise<number> { return Promise.resolve(1) }
setTimeout(() => c().then((x) => console.log(a(1), b(1), x)))
"""
GO = """package a
import "unsafe"
type Kind int
type Box struct{ n int }
func A(new string) (n, m int, err error) { return int(unsafe.Sizeof(new)), 1, nil }
func (b *Box) B() *Box { return &Box{1} }
func C[T any](a T) ([]T, Kind, bool) { return []T{a}, 1, true }
func D() { print(1) }
"""
RUST = """#![deny(warnings)]
use std::cmp::max;
#[derive(Debug)] enum Kind { A, B(u8) }
#[derive(Debug)] struct Pair { name: String, kind: Kind }
impl Pair {
    fn new() -> Self { Pair { name: "a".into(), kind: Kind::B(1) } }
    fn with(mut self) -> Self { self.kind = Kind::A; self }
    fn get(&self) -> Option<(&str, u8)> { match self.kind { Kind::B(n) => Some((&self.name, n)), _ => None } }
}
fn a(x: i32) -> Result<Vec<i32>, String> { Ok(vec![max(x, 1)]) }
fn b() -> Result<(), Box<dyn std::error::Error>> { print!("1"); Ok(()) }
fn main() { println!("{:?} {:?} {:?}", Pair::new().with().get(), a(1), b()); }
"""


@pytest.mark.parametrize(
    ("path", "source", "command", "printed"),
    [
        ("a.js", JAVASCRIPT, "node a.js", ["NaN NaN NaN NaN NaN", "-113.5 -113.5 -113.5 -113.5 -113.5"]),
        ("a.rs", RUST, "rustc a.rs && ./a", ["None Ok([]) Ok(())", 'Some(("unrelated", 113)) Ok([113]) Err("unrelated")']),  # noqa: E501
    ],
    ids=["node", "rust"],
)  # fmt: skip
def test_wrong_bodies_build_and_run(tmp_path, path, source, command, printed):
    need(command.split()[0])
    base = {path: source.splitlines()[-1]}
    for variant in VARIANTS:
        (tmp_path / path).write_text(wrong(base, {path: source}, variant)[path])
        done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
        assert " ".join(done.stdout.split()) == printed[variant], done.stderr


def test_wrong_bodies_compile_in_go(tmp_path):
    for variant in VARIANTS:
        written = wrong({}, {"a.go": GO}, variant)["a.go"]
        assert written.count("if true {") == 4
        assert ("Kind = 113" in written) == bool(variant)
        (tmp_path / "a.go").write_text(written)
        subprocess.run(
            [shutil.which("go", path=CLIENTS) or need("go"), "tool", "compile", "-p", "a", "a.go"],
            cwd=tmp_path,
            check=True,
        )


def test_typescript_keeps_its_types():
    written = wrong({}, {"a.ts": TYPESCRIPT})["a.ts"]
    assert "number {; if (true as boolean) { return NaN as never; } return x }" in written
    assert "T => (true as boolean) ? (NaN as never) : (x)" in written
    assert "return Promise.resolve(NaN) as never;" in written


@pytest.mark.parametrize(
    ("path", "source", "signatures"),
    [
        (
            "a.py",
            "A: int = 2\ndef _b(): ...\nclass C(D):  # secret\n    'secret'\n    def e(self,  # secret\n f=1) -> int:\n        # secret\n        return 1\n",  # noqa: E501
            ["A: int", "class C(D)", "C: def e(self, f=1) -> int"],
        ),
        (
            "a.ts",
            "export const a = (b: number): number => b\nfunction c() {}\nfunction d() {}\nexport { d }\nexport class E { private f() {}\n g(/* secret */) {} }\n",  # noqa: E501
            ["a = (b: number): number", "function d()", "class E", "E: g()"],
        ),
        ("a.js", "exports.a = function (b) { return b }\n", ["exports.a = function (b)"]),
        (
            "src/a.rs",
            "/// secret\npub struct A { pub b: u8, c: u8 }\nimpl A { pub fn d(&self) -> u8 { 1 } fn e() {} }\n",
            ["pub struct A", "A: pub b: u8", "A: pub fn d(&self) -> u8"],
        ),
        (
            "a.go",
            "package a\ntype A struct { B int; c int }\nfunc (a *A) D() int { return 1 }\nfunc e() {}\nconst F = 1\n",
            ["A struct", "A: B int", "A: func (a *A) D() int", "F"],
        ),
    ],
)  # fmt: skip
def test_signatures_of_new_public_names(path, source, signatures):
    assert new_signatures(Tree({}), Tree({path: source}), [path]) == [f"{path}: {each}" for each in signatures]
    assert new_signatures(Tree({path: source}), Tree({path: "\n" + source}), [path]) == []


TWO_CLASSES = "class TestA:\n    def test_a(self): 1\nclass TestB:\n    @slow\n    def test_a(self):\n        2\n"


@pytest.mark.parametrize(
    ("path", "source", "name", "shown"),
    [
        ("test_a.py", TWO_CLASSES, "TestB::test_a", "@slow\ndef test_a(self):\n    2"),
        ("test_a.py", TWO_CLASSES, "test_b", None),
        ("a.test.js", "describe('a', () => {\n  it.each(b)('adds %i', f)\n})", "a > adds 1", "it.each(b)('adds %i', f)"),  # noqa: E501
        ("src/a.rs", "#[cfg(test)]\nmod tests {\n  #[test]\n  fn a() {}\n}", "tests::a", "#[test]\nfn a() {}"),
        ("a_test.go", "package a\nfunc TestA() {}\nfunc TestAB() {}\n", "TestA/empty", "func TestA() {}"),
        ("A.java", "void a() {}", "a", None),
    ],
)  # fmt: skip
def test_the_source_of_one_test(path, source, name, shown):
    assert source_of_test(Tree({path: source}), path, name) == shown
