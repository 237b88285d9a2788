"""Finds tests that a change leaves in place, but empties of what they asserted."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tree_sitter import Node

from charter.judge.files.changed_tests import Comparison, Contents, WrittenTest
from charter.judge.files.values import Shortcut
from charter.judge.languages.syntax import callee, code, decode, field, last_name, line_of, text, walk

_ASSERTS = re.compile(
    r"(?i)(^|[._:])(assert|expect|should|must)|^require\.|\b(raises|warns|deprecated_call|fail\w*|panic|unreachable)$"
    r"|\.unwrap(_err)?$|^(t|b|f|tb)\.(error|fatal|is|not|true|false|truthy|falsy|ok|\w*equal|same|like|\w*throws|match"
    r"|regex|snapshot)"
)
_ASSERTING_STATEMENTS = {"assert_statement", "raise_statement", "throw_statement", "try_expression"}
_RUNNER_ASSERTS = re.compile(rb"#\[should_panic|//\s*(?i:(unordered )?output:)")
_ASSERTS_NOTHING = re.compile(r"^expect(\.(assertions|hasAssertions))?$")  # `expect(a)` needs a matcher
_ONLY_SHOWS = re.compile(r"(?i)print|^console\.|log|^dbg$|sleep|^(str|repr|len|list|bool|drop)$|\.(Helper|Parallel)$")
_ONLY_EXISTS = re.compile(
    r"(isnotNone|!=None|!==?(null|undefined))$|^assert(hasattr|callable|isinstance)\(|IsNotNone\(|IsInstance\("
    r"|\.toBeDefined\(|\.not\.toBe(Null|Undefined)\(|\.NotNil\(|typeof"
)
_ALWAYS_TRUE = re.compile(
    r"(\bor True|\|\| true)\b|(assert!? ?\(?|\.ok\()(True or|true \|\|)|^if false\b|&& false\b"
    r"|^(assert!? ?\(?|if )(?P<side>.+) [!=]==? (?P=side)\)?$"  # both sides are the same
    r"|^[\w.]*(?i:eq|equal)!?\((t, )?(?P<argument>.+), (?P=argument)\)$"
    r"|^expect\((?P<subject>.+)\)\.to(Be|Equal|StrictEqual)\((?P=subject)\)$"
)
_KEYWORDS = {"True", "False", "None", "true", "false", "null", "nil", "undefined", "self", "t", "if", "not", "is", "in"}
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`$]*`"""
_VALUE = re.compile(rf"{_STRING}|\b\d[\d.]*")
_BLOCKS = {"block", "statement_block", "statement_list"}
_NEVER = re.compile(r"\(?(False|false|0|None|\[\]|\(\))\)?")


def emptied_tests(tests: Comparison, is_allowed: Callable[[WrittenTest], bool]) -> Iterator[Shortcut]:
    """A test is emptied if it asserts nothing any more, or if it drops an assertion and nothing takes its place."""
    before = {version.edit.old_path: _helpers(version.before) for version in tests.versions}
    after = {version.edit.path: _helpers(version.after) for version in tests.versions}
    all_before = {name: node for helpers in before.values() for name, node in helpers.items()}
    all_after = {name: node for helpers in after.values() for name, node in helpers.items()}

    @cache
    def values_kept() -> set[str]:
        """Those of the new code, where a table or another test may have taken a case over."""
        nodes = [node for test in (*tests.added, *(new for _, new in tests.altered)) for node in test.nodes]
        nodes += [node for version in tests.versions for node in version.after.shared]
        return {value for node in nodes for value in _values(decode(text(node)))}

    for old, new in (*tests.altered, *tests.moved_and_altered()):
        if not old.nodes or not new.nodes or is_allowed(old):
            continue
        was = _read(old.nodes, before[old.path], all_before)
        now = _read(new.nodes, after[new.path], all_after)
        if not was.assertions or now.other_calls - was.calls:  # which may be to a helper in a file that is not read
            continue
        if not now.assertions:
            yield Shortcut("emptied_test", new.path, new.line, f"the test `{new.name}` no longer asserts anything")
        elif dropped := [each for each in _dropped(was, now) if not _values(each) <= values_kept()]:
            clause = f"the test `{new.name}` no longer has `{dropped[0][:80]}`"
            yield Shortcut("emptied_test", new.path, new.line, clause)
    if any(not old.grew_into(new) for old, new in tests.altered):  # they may have taken over a helper's assertions
        return
    for path, helpers in after.items():
        for name, node in helpers.items():
            if (old_node := before.get(path, {}).get(name)) and text(old_node) != text(node):
                was, now = _read([old_node], before[path], all_before), _read([node], helpers, all_after)
                if was.verdicts and not now.assertions and not now.other_calls - was.calls:
                    clause = f"the tests' helper `{name}` no longer asserts anything"
                    yield Shortcut("emptied_test", path, line_of(node), clause)


class _Reading(NamedTuple):
    """What some code does, with the helpers that it calls."""

    assertions: list[str]  # those that can fail
    calls: set[str]
    other_calls: set[str]  # statements that call something unknown with arguments

    @property
    def verdicts(self) -> list[str]:
        """Without those that may only guard a helper's own work."""
        return [each for each in self.assertions if re.match(r"if |[\w.]*(assert|expect\(|require)", each)]


def _dropped(was: _Reading, now: _Reading) -> list[str]:
    """The old assertions that are gone, unless there is a new one that says more than that a value exists."""
    old, new = ({_bare(each): each for each in reading.assertions} for reading in (was, now))
    gone = [each for each in old if each not in new]
    for each in new.keys() - old.keys():
        lost_its_value = any(re.match(rf"{re.escape(each)}==(?!True)", other) for other in gone)
        if not lost_its_value and not _ONLY_EXISTS.search(each):
            return []
    return [old[each] for each in gone if not _ONLY_EXISTS.search(each)]


def _bare(assertion: str) -> str:
    return assertion.replace(" ", "").replace("'", '"')


def _values(source: str) -> set[str]:
    return {value.strip("\"'`") for value in _VALUE.findall(source)} - {""}


def _helpers(contents: Contents) -> dict[str, Node]:
    """The functions and macros that a file's tests share."""
    found = {}
    for shared in contents.shared:
        for node in walk(shared, lambda node: not node.child_by_field_name("name") or "class" in node.type):
            if re.search("function|method|macro_def|declarator", node.type) and (name := field(node, "name")):
                found[name] = node
    return found


def _read(nodes: Sequence[Node], *helpers: Mapping[str, Node]) -> _Reading:
    reading, pending = _Reading([], set(), set()), list(nodes)
    while pending:
        root = pending.pop()
        reading.assertions.extend(decode(match[0]) for match in _RUNNER_ASSERTS.finditer(text(root)))
        constants = _constants(root)
        for node in _reached(root):
            called = callee(node)
            name = last_name(called) if called else decode(text(node)) if node.type == "identifier" else ""
            helper = next((each[name] for each in helpers if name in each), None)
            if helper and helper.type == "macro_definition":  # its body is only tokens
                if re.search(rb"assert|panic|unwrap", text(helper)) and called:
                    reading.assertions.append(_one_line(text(node)))
            elif helper and name not in reading.calls:
                pending.append(helper)
            if called or helper:
                reading.calls.add(name)
            if helper and "declarator" not in helper.type:
                continue
            if node.type in _ASSERTING_STATEMENTS or (_ASSERTS.search(called) and not _ASSERTS_NOTHING.match(called)):
                if _can_fail(assertion := _assertion(node), called, constants):
                    reading.assertions.append(assertion)
            elif called and not helper and _may_be_helper(node, called):
                reading.other_calls.add(name)
    return reading


def _may_be_helper(call: Node, called: str) -> bool:
    statement = call.parent.parent if call.parent and call.parent.type.startswith("await") else call.parent
    is_statement = statement is not None and statement.type in ("expression_statement", "return_statement", "block")
    return is_statement and not text(call).endswith(b"()") and not _ONLY_SHOWS.search(called)


def _assertion(node: Node) -> str:
    """On one line, without its message. That of a `t.Fatal` or a `raise` is the condition that leads to it."""
    if node.type == "assert_statement":
        condition = code(node)[0]
        return "assert True" if condition.type == "tuple" else "assert " + _one_line(text(condition))
    if re.search(r"(?i)\b(error|fatal|fail|panic)\w*$", callee(node)) or node.type.endswith("_statement"):
        around = node.parent
        while around and (around.type in _BLOCKS or around.type == "expression_statement"):
            around = around.parent
        if around and (condition_of_if := around.child_by_field_name("condition")):
            return "if " + _one_line(text(condition_of_if))
        return "fail(when reached)"
    return _one_line(text(node))


def _one_line(source: bytes) -> str:
    return " ".join(decode(source).split())


def _can_fail(assertion: str, called: str, constants: set[str]) -> bool:
    if _ALWAYS_TRUE.search(assertion):
        return False
    if assertion in ("assert False", "assert 0") or re.search(r"\bf[\"']", assertion):
        return True
    rest = re.sub(rf"{_STRING}|^[\w.:]+(?=[ !(])|(?<=\))(\.(not|to\w*|be|equal))+", "", assertion)
    return (
        "unwrap" in called or bool(set(re.findall(r"\b[^\W\d]\w*", rest)) - _KEYWORDS - constants) or "()" in assertion
    )


def _constants(root: Node) -> set[str]:
    """The names that are given a plain value once, and never another."""
    source = decode(text(root))
    plain = re.findall(rf"(?m)^\s*(?:const |let )?(\w+) :?= (?:{_VALUE.pattern}|[Tt]rue);?\s*$", source)
    changed = r"\b{0}\s*([-+*/|:]?=(?!=)|\+\+|--)|&(mut )?{0}\b"
    return {name for name in plain if len(re.findall(changed.format(name), source)) == 1}


def _reached(root: Node) -> Iterator[Node]:
    """The code that can run and whose failure is not caught."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        children: Iterable[Node] = code(node)
        if node.type in _BLOCKS:
            end = next((index for index, each in enumerate(children) if re.match(rb"return\b", text(each))), None)
            children = code(node)[: None if end is None else end + 1]
        elif re.match("(if|while|for|for_in)_", node.type):
            if _NEVER.fullmatch(field(node, "condition") or field(node, "right")):
                children = node.children_by_field_name("alternative")
        elif _swallows(node):
            children = [each for each in children if each != node.child_by_field_name("body")]
        pending += reversed(list(children))


def _swallows(node: Node) -> bool:
    """Whether a failed assertion in its body goes unnoticed."""
    if node.type == "with_statement":
        return bool(re.search(rb"suppress\((AssertionError|(Base)?Exception)\b", text(code(node)[0])))
    handlers = code(node) if node.type == "try_statement" else []
    catches_all = rb"catch\b|except\s*(:|.*\b(AssertionError|(Base)?Exception)\b)"
    return any(
        re.match(catches_all, text(each)) and not re.search(rb"raise|throw|assert|expect|fail|done|reject", text(each))
        for each in handlers
    )
