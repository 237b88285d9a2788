"""Setting anybody's text as code in Markdown, so that it cannot end the code and become markup."""

import re


def backticks_for(text: str, at_least: int = 1) -> str:
    """A run of backticks that is longer than any in the text."""
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))


def fenced(text: str, kind: str = "") -> str:
    fence, lines = backticks_for(text, 3), text.rstrip("\n")
    return f"{fence}{kind}\n{lines}\n{fence}"
