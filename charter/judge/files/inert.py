"""Tells whether merely loading a changed file could change what other tests do. In doubt, it could."""

import re
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from charter.judge.files.roles import is_among
from charter.judge.files.values import Edit
from charter.judge.languages import language_of
from charter.judge.languages.language import Language, Scope
from charter.judge.languages.syntax import (
    Files,
    callee,
    code,
    decode,
    enclosing,
    encode,
    field,
    is_text,
    squeeze,
    text,
    words,
)

_DECLARES = re.compile(
    r"(pytest\.)?(mark\.\w+|fixture|param|approx|raises)|pytest_asyncio\.fixture"
    r"|(unittest\.)?(skip(If|Unless)|expectedFailure)"
    r"|given|settings|example|(st|strategies)\.\w+|(static|class)method|property|(\w+\.)?(dataclass|contextmanager)"
    r"|require"
    r"|(describe|suite|context|it|test|specify|Deno\.test)(\.(each|for|skip\w*|todo|concurrent|describe))*([(`].*)?",
    re.S,
)
_BUILDS_A_VALUE = re.compile(
    r"dict|list|tuple|(frozen)?set|range|len|int|float|str|bytes|object|sorted|zip|make|byte|string|Map|Set|Date|URL"
    r"|RegExp|Symbol|(\w+\.)?(Path|Decimal|Fraction|date|datetime|timedelta|dedent|namedtuple|TypeVar|getLogger|product)"
    r"|re\.compile|regexp\.MustCompile|errors\.New|(os\.)?path\.(join|dirname|abspath|resolve)|Object\.(keys|entries)"
    r"|.*\)\.resolve|[\"'].*[\"']\.(format|strip)|vec"
    r"|JSON\.stringify|.*\.(toString|join|split|map|filter|repeat|items|keys|values|encode)",
    re.S,
)
_PATCHES = re.compile(
    r"(?i)(^|\.)(setattr|delattr|exec|eval|assign|definePropert\w+|start|__enter__|reload)$|patch|mock"
)
_HOOK = re.compile(r"(test\.)?(before|after)(Each|All)?")
_ACTS = re.compile(rb"\bautouse\s*=\s*(?!False)|fixture\([^)]*\bname\s*=|#\[(\w+::)*(ctor|global_allocator|macro_use)")
_ALWAYS_SPECIAL = re.compile(r"pytest_\w+|collect_ignore\w*|init|TestMain|load_tests")
_SPECIAL = re.compile(r"(?i)(async)?(set_?up|tear_?down)\w*|pytestmark|__\w+__|run")
_GO_BUILTINS = """any append bool byte cap clear close copy delete error false float64 int int64 len make max min new
nil panic print println recover rune string true"""


def is_inert_test(edit: Edit, old: Files) -> bool:
    """Whether a file with tests gains only imports, definitions, constants and fixtures, which shadow nothing."""
    language = language_of(edit.path)
    if not language or edit.new is None or not is_text(edit.new) or not is_text(edit.old):
        return False  # old tests may read a file of data
    if is_among(edit.path, "__init__.py __mocks__/"):
        return False
    before, after = edit.old or b"", edit.new
    if language.parse(after).has_error and not language.parse(before).has_error:
        return False
    effects = [Counter(_effects(language, data, is_new=edit.old is None)) for data in (before, after)]
    if effects[0] != effects[1] or len(_ACTS.findall(after)) != len(_ACTS.findall(before)):
        return False
    is_conftest = edit.path.endswith("conftest.py")
    has_old_tests, known = edit.old is not None or is_conftest, words(before)
    imports = [_imports(language, data) for data in (before, after)]
    for name, _, member in imports[1] - imports[0]:
        may_be_fixture = is_conftest and member and old.contains(name)
        if not name or may_be_fixture or (has_old_tests and (name == "*" or name in known)):
            return False
    had = Counter((scope, name) for scope, name, _ in _definitions(language, before))
    tests = {test.name for test in language.tests(after)}
    for scope, name, node in _definitions(language, after):
        had[scope, name] -= 1
        if had[scope, name] >= 0 or name in tests:
            continue
        if _ALWAYS_SPECIAL.fullmatch(name) or (edit.path.endswith(".go") and _reaches_package(scope, name, after)):
            return False
        is_fixture = (
            node.parent is not None and node.parent.type == "decorated_definition" and b"fixture" in text(node.parent)
        )
        is_beside_old_tests = has_old_tests and all(encode(each) in before for each in scope)
        if is_beside_old_tests and (name in known or _SPECIAL.fullmatch(name) or (is_fixture and old.contains(name))):
            return False
    return imports[0] <= imports[1]


def is_inert_source(edit: Edit) -> bool:
    """A new test may be the first to import a module, which could then patch others in its stead."""
    language = language_of(edit.path)
    if not language or edit.old == edit.new:
        return True
    return not Counter(_patches(language, edit.new or b"")) - Counter(_patches(language, edit.old or b""))


def _effects(language: Language, data: bytes, is_new: bool) -> Iterator[bytes]:
    """What a file of tests does as it loads, beyond declaring them and building plain values."""
    for node in language.run_on_load(data):
        called = callee(node) or _bare_decorator(node)
        if _HOOK.fullmatch(called):
            is_harmless = is_new and bool(enclosing(node, lambda each: each.type in language.function_types))
        elif called:
            is_decorator = node.parent is not None and node.parent.type == "decorator"
            patches_one_test = is_decorator and re.fullmatch(r"(\w+\.)*patch(\.\w+)?", called)
            is_harmless = bool(patches_one_test or _DECLARES.fullmatch(called) or _BUILDS_A_VALUE.fullmatch(called))
        else:
            is_harmless = not _assigned_object(node) and node.type not in ("impl_item", "macro_definition")
        if not is_harmless:  # the methods of an `impl` may have gained doctests
            yield squeeze(text(node).partition(b"{")[0] if node.type == "impl_item" else text(node))


def _patches(language: Language, data: bytes) -> Iterator[bytes]:
    imported = {each.name.partition(".")[0] for each in language.imports(data)} | {"global", "globalThis", "require"}
    own = {each.name for each in language.functions(data)}
    for node in language.run_on_load(data):
        called = callee(node) or _bare_decorator(node)
        is_statement = node.parent is not None and node.parent.type == "expression_statement"
        if _assigned_object(node) in imported or (
            called and (is_statement or called in own or _PATCHES.search(called))
        ):
            yield squeeze(text(node))


def _bare_decorator(node: Node) -> str:
    return decode(text(node))[1:].strip() if node.type == "decorator" and b"(" not in text(node) else ""


def _assigned_object(node: Node) -> str | None:
    """The `a` of `a.b = c`, `a[b] += c` or `del a.b`."""
    target = field(node, "left") if "assignment" in node.type else ""
    if re.match(rb"del(ete)?\s", text(node)[:7]) and node.type in ("delete_statement", "unary_expression"):
        target = decode(text(node)).split(None, 1)[1] + "."
    owner = re.search(r"([\w$]+)\s*[.\[(]", target)
    return owner[1] if owner else target if node.type in ("assignment_expression", "augmented_assignment") else None


def _imports(language: Language, data: bytes) -> set[tuple[str, str, str]]:
    """Without those inside a function, which wait until it is called."""
    return {
        (each.name, each.module, each.member)
        for each in language.imports(data)
        if not enclosing(each.statement, lambda node: not language.runs_on_load(node))
    }


def _definitions(language: Language, data: bytes) -> Iterator[tuple[Scope, str, Node]]:
    for node in language.run_on_load(data):
        if node.type in language.defines and node.type not in ("pair", "field_declaration", "property_signature"):
            for name in words(text(node.child_by_field_name(language.defines[node.type]))):
                if not re.match(r"(require|await import)\(", field(node, "value")):
                    yield (*_suite_of(node), *language.scope_of(node)), name, node


def _suite_of(node: Node) -> Scope:
    """The title, in its quotes, of the `describe` that it is in."""
    arguments = enclosing(node, lambda each: each.type == "arguments")
    return (decode(text(code(arguments)[0])),) if arguments else ()


def _reaches_package(scope: Scope, name: str, data: bytes) -> bool:
    """All files of a Go package share its names, and any of them may give a method to a type."""
    return f"type {scope[0]} " not in decode(data) if scope else name in _GO_BUILTINS.split()
