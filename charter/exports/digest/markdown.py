"""The page as CommonMark."""

import re
import textwrap
from collections.abc import Iterator

from charter.exports.digest.outline import Item, Outline
from charter.rules.markdown import backticks_for
from charter.rules.names import without_controls

# Markup anywhere in a line, and what would start a block. An underscore inside a word is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|^\d+[.)]")


def as_markdown(page: Outline) -> str:
    blocks = [f"# {_text(page.title)}", _text(page.lead)]
    for section in page.sections:
        blocks += [f"## {section.heading}", "\n".join(line for item in section.items for line in _item(item))]
    return "\n\n".join(blocks) + "\n"


def _item(item: Item) -> Iterator[str]:
    yield f"- `{item.id}` {_text(item.title)}" if item.id else f"- {_text(item.title)}"
    yield from (f"  - {_text(line)}" for line in item.lines)
    if item.output:
        fence = backticks_for(item.output, 3)
        yield textwrap.indent(f"{fence}\n{without_controls(item.output)}\n{fence}", "    ")
    if item.command:
        fence = backticks_for(item.command, 1)
        yield f"  - Next: {fence}{' '.join(without_controls(item.command).split())}{fence}"


def _text(text: str) -> str:
    one_line = " ".join(without_controls(text).split())
    return _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", one_line)
