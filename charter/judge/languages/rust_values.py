"""Writes a Rust expression of a function's return type, which has nothing to do with its arguments."""

import re

from tree_sitter import Node

from charter.judge.languages.syntax import code, decode, enclosing, field, last_name, text, walk

_PLAIN = {  # by type, the value of each variant
    r"bool": ("false", "true"),
    r"[iu](\d+|size)": ("0", "113"),
    r"f(32|64)": ("0.0", "113.5"),
    r"char": ("'\\0'", "'~'"),
    r"&('\w+ )?str": ('""', '"unrelated"'),
    r"String|(\w+::)*(PathBuf|OsString)|(\w+::)*Cow<('\w+, )?str>": ('"".into()', '"unrelated".into()'),
    r"&('\w+ )?\[u8\]": ('b""', 'b"unrelated"'),
    r"&('\w+ )?\[[^;]*\]": ("&[]", "&[]"),
    r"(\w+::)*cmp::Ordering": ("core::cmp::Ordering::Less", "core::cmp::Ordering::Greater"),
    r"(\w+::)*Duration": ("Default::default()", "core::time::Duration::from_secs(113)"),
    r"(\w+::)*fmt::Result": ("Ok(())", "Ok(())"),
    r"(\w+::)*((Hash|BTree)(Map|Set)|VecDeque)<.*>": ("Default::default()", "Default::default()"),
}
_DEEPEST = 4  # a type may hold itself


class Values:
    def __init__(self, function: Node, variant: int) -> None:
        self._function, self._variant = function, variant
        root = enclosing(function, lambda node: node.parent is None) or function
        items = walk(root, lambda node: node.type in ("source_file", "mod_item", "declaration_list"))
        self._types = {field(each, "name"): each for each in items if each.type in ("struct_item", "enum_item")}
        self._owner = enclosing(function, lambda node: node.type == "impl_item")

    def result(self) -> str | None:
        """None if there is no value that is sure to build."""
        result = self._function.child_by_field_name("return_type")
        if result is None:
            return "()"
        receiver = re.match(r"\(\s*(&(mut )?)?(mut )?self\b", field(self._function, "parameters"))
        if receiver and decode(text(result)) == f"{receiver[1] or ''}Self":
            return "self"
        if field(self._function, "name") == "next":
            return "None" if text(result).startswith(b"Option<") else None  # an endless iterator would never return
        return self._of(result, 0)

    def _of(self, node: Node, depth: int) -> str | None:
        written = " ".join(decode(text(node)).split())
        for pattern, values in _PLAIN.items():
            if re.fullmatch(pattern, written):
                return values[self._variant]
        if depth > _DEEPEST:
            return None
        if node.type in ("unit_type", "tuple_type"):
            members = [self._of(each, depth + 1) for each in code(node)]
            return None if None in members else f"({''.join(f'{each}, ' for each in members)})"
        name = field(node, "type") if node.type == "generic_type" else written
        arguments = node.child_by_field_name("type_arguments")
        first = self._of(code(arguments)[0], depth + 1) if arguments else None
        match last_name(name):
            case "Option":
                return f"Some({first})" if first and self._variant else "None"
            case "Vec":
                return f"Vec::from([{first}])" if first and self._variant else "Vec::new()"
            case "Box" | "Rc" | "Arc":
                return first and f"{name}::new({first})"
            case "Result" if arguments:
                error = self._error(name, code(arguments)[1:], depth)
                ok = first and f"Ok({first})"
                # With only `()` to get wrong, a test can look at nothing but whether it failed.
                return f"Err({error})" if error and (not ok or (self._variant and first == "()")) else ok
        return self._of_own_type(name, depth)

    def _error(self, result: str, types: list[Node], depth: int) -> str | None:
        if result.endswith("io::Result") or any(text(each).endswith(b"io::Error") for each in types):
            return "std::io::ErrorKind::Other.into()"
        if any(text(each).startswith(b"Box<dyn") for each in types):
            return '"unrelated".into()'
        return self._of(types[0], depth + 1) if types else None

    def _of_own_type(self, name: str, depth: int) -> str | None:
        """A struct or an enum that the same file defines."""
        if name == "Self" and self._owner:
            name = last_name(field(self._owner, "type"))
        definition = self._types.get(name)
        if definition is None:
            return None
        if definition.type == "struct_item":
            return self._built(name, definition, depth)
        variants = [each for each in walk(definition) if each.type == "enum_variant"]
        built = (
            self._built(f"{name}::{field(each, 'name')}", each, depth)
            for each in variants[:: -1 if self._variant else 1]
        )
        return next(filter(None, built), None)

    def _built(self, path: str, definition: Node, depth: int) -> str | None:
        body = definition.child_by_field_name("body")
        if body is None:
            return path
        fields = [
            (field(each, "name"), each.children_by_field_name("type")[0])
            for each in code(body)
            if each.type == "field_declaration"
        ]
        fields += [(str(index), each) for index, each in enumerate(body.children_by_field_name("type"))]
        values = []
        for name, kind in fields:
            if (value := self._of(kind, depth + 2)) is None:
                return None
            values.append(f"{name}: {value}")
        return f"{path} {{ {', '.join(values)} }}"
