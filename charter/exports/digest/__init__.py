"""The morning report as one page: an outline in plain text, and the two ways to write that."""

from typing import Literal

from charter.exports.digest.html import as_html
from charter.exports.digest.markdown import as_markdown
from charter.exports.digest.outline import outline
from charter.packets.digest import Digest


def render_digest(digest: Digest, format: Literal["markdown", "html"] = "markdown") -> str:
    """The morning report as one page. The HTML has no script, and loads nothing."""
    return as_html(outline(digest)) if format == "html" else as_markdown(outline(digest))
