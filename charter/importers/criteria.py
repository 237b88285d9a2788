"""The acceptance criteria in a Markdown text."""

import re

from charter.importers.fields import criteria

_HEADING = re.compile(r"(#{1,6}) +(.*)|\*\*(.*)\*\*:?\s*$")
_CRITERIA = re.compile(r"\W*(acceptance|success) criteria( \(optional\))?\W*", re.I)
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+\S")


def split_criteria(markdown: str) -> tuple[str, tuple[str, ...]]:
    """The text without the list items under its criteria headings, and those items. Prose there stays in the text."""
    kept: list[str] = []
    listed: list[str] = []
    level, heading, fence, in_item = 0, "", "", False
    for line in markdown.split("\n"):
        if (mark := line.lstrip()[:3]) in ("```", "~~~") and fence in ("", mark):
            fence, in_item = "" if fence else mark, False
        elif not fence and (found := _HEADING.match(line)):
            depth, in_item = len(found[1] or "#######"), False
            if _CRITERIA.fullmatch((found[2] or found[3] or "")[:100]):
                level, heading = depth, line
                continue
            if depth <= level:
                level, heading = 0, ""
        elif not fence and level:
            in_item = bool(_ITEM.match(line)) or (in_item and line[:1] in ("", " ", "\t"))
            if in_item:
                listed.append(line)
                continue
        if heading and line.strip():
            kept += [heading, ""]
            heading = ""
        if not heading:
            kept.append(line)
    return "\n".join(kept).strip(), criteria("\n".join(listed))
