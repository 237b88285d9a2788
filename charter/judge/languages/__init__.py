"""What Charter knows of each programming language, behind the interface in `language.py`."""

from charter.judge.languages.go import Go
from charter.judge.languages.javascript import JavaScript
from charter.judge.languages.language import Language
from charter.judge.languages.python import Python
from charter.judge.languages.rust import Rust

_BY_SUFFIX: dict[str, Language] = {
    **dict.fromkeys((".py", ".pyi"), Python("tree_sitter_python")),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), JavaScript("tree_sitter_javascript")),
    **dict.fromkeys((".ts", ".mts", ".cts"), JavaScript("tree_sitter_typescript", "language_typescript")),
    ".tsx": JavaScript("tree_sitter_typescript", "language_tsx"),
    ".rs": Rust("tree_sitter_rust"),
    ".go": Go("tree_sitter_go"),
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(path[path.rfind(".") :])
