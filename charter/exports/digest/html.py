"""The page as one HTML file."""

from html import escape

from charter.exports.digest.outline import Item, Outline, Section
from charter.rules.names import without_controls

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>
<p>{lead}</p>
{sections}
</html>
"""
_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; margin-bottom: 0; }
h2 { font-size: 1.1rem; margin-top: 2rem; }
ul { list-style: none; padding: 0; }
li { border-left: 3px solid #8888; margin: .75rem 0; padding-left: .75rem; overflow-wrap: anywhere; }
li p { margin: 0; white-space: pre-line; }
.good li { border-color: #2da44e; }
.warning li { border-color: #d4a72c; }
.bad li { border-color: #e5534b; }
code, pre { font: 13px ui-monospace, monospace; background: #8882; border-radius: 4px; padding: .1rem .3rem; }
pre { margin: .25rem 0; padding: .5rem; overflow-x: auto; }
"""


def as_html(page: Outline) -> str:
    sections = "\n".join(map(_section, page.sections))
    return _PAGE.format(title=_text(page.title), style=_STYLE, lead=_text(page.lead), sections=sections)


def _section(section: Section) -> str:
    items = "\n".join(map(_item, section.items))
    return f'<h2>{_text(section.heading)}</h2>\n<ul class="{section.tone}">\n{items}\n</ul>'


def _item(item: Item) -> str:
    title = f"<strong>{_text(item.title)}</strong>" if item.lines else _text(item.title)
    parts = [f"<p><code>{_text(item.id)}</code> {title}</p>" if item.id else f"<p>{title}</p>"]
    parts += [f"<p>{_text(line)}</p>" for line in item.lines]
    if item.output:
        parts.append(f"<pre>{_text(item.output)}</pre>")
    if item.command:
        parts.append(f"<p>Next: <code>{_text(item.command)}</code></p>")
    return f"<li>{''.join(parts)}</li>"


def _text(text: str) -> str:
    return escape(without_controls(text))
