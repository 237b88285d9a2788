"""The morning report as one page: an outline in plain text, and the two ways to write that."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from html import escape
from typing import Literal, TypeVar

from msgspec import Struct

from charter.findings import proof_words
from charter.names import backticks_for, counted, html_page, some_names, without_controls
from charter.packets.concerns import Concern, PastRun
from charter.packets.digest import Cost, Digest, DonePacket, Doubtful, Stopped
from charter.packets.views import Page

T = TypeVar("T")
Tone = Literal["good", "warning", "bad", "plain"]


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
# Markup anywhere in a line, and what would start a block. An underscore inside a word is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|^\d+[.)]")


class ReportItem(Struct, kw_only=True):
    id: str | None = None
    title: str
    lines: Sequence[str] = ()
    output: str | None = None
    command: str | None = None


class ReportPart(Struct):
    heading: str
    tone: Tone
    items: Sequence[ReportItem]


class ReportPage(Struct):
    """What the page says, and in which order. Every string is plain text, which each format escapes."""

    title: str
    lead: str
    sections: Sequence[ReportPart]


def render_digest(digest: Digest, format: Literal["markdown", "html"] = "markdown") -> str:
    """The morning report as one page. The HTML has no script, and loads nothing."""
    return _as_html(_outline(digest)) if format == "html" else _as_markdown(_outline(digest))


def _outline(digest: Digest) -> ReportPage:
    nothing = ReportPart("Needs you", "good", [ReportItem(title="Nothing.")])
    sections = [
        _section("Needs you", "warning", digest.needs_you, _concern) if digest.needs_you.total else nothing,
        _section("Done", "good", digest.done, _finished),
        _section("Failed", "bad", digest.failed, _stopped),
        _section("Rejected or cancelled", "plain", digest.cancelled, _stopped),
        _section("Flaky or unconfirmed", "warning", digest.doubtful, _doubtful),
        ReportPart("Cost", "plain", [ReportItem(title=_cost(digest.cost))]),
        ReportPart("Runs", "plain", [_run(run) for run in digest.runs] or [ReportItem(title="There was no run.")]),
    ]
    counts = f"{digest.done.total:,} done, {digest.failed.total:,} failed, {digest.unfinished:,} queued or running"
    zone = datetime.fromisoformat(digest.until).astimezone().tzname()
    lead = f"From {_time(digest.since)} to {_time(digest.until)} {zone}: {counts}."
    return ReportPage(f"Charter report: {digest.project}", lead, [each for each in sections if each.items])


def _section(heading: str, tone: Tone, page: Page[T], item: Callable[[T], ReportItem]) -> ReportPart:
    more = [ReportItem(title=f"And {page.total - len(page):,} more.")] if page.total > len(page) else []
    return ReportPart(f"{heading} ({page.total:,})", tone, [*map(item, page), *more])


def _time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%a %Y-%m-%d %H:%M}"


def _concern(concern: Concern) -> ReportItem:
    if concern.title:
        lines = [f"{concern.kind.capitalize()}: {concern.message}"]
        return ReportItem(id=concern.packet, title=concern.title, lines=lines, command=concern.next_command)
    resumes = [f"It resumes at {_time(concern.until)}."] if concern.until else []
    return ReportItem(title=concern.message, lines=resumes, command=concern.next_command)


def _finished(done: DonePacket) -> ReportItem:
    place = "No commit of its own."
    if done.commit:
        verb = "Out for review" if done.is_published else "Landed"
        place = f"{verb} on {done.branch} as {done.commit[:12]}."
    facts = [place, "Verified." if done.verified else "Unverified.", done.revises and f"Revises {done.revises}."]
    lines = [done.summary, " ".join(filter(None, facts)), done.pull_request_url, _proof(done)]
    lines += [f"{each.ref}: {some_names(each.tests) or 'no test'}" for each in done.requirements]
    return ReportItem(id=done.packet, title=done.title, lines=[line for line in lines if line])


def _proof(done: DonePacket) -> str:
    if done.proof is None or done.proof == "none":
        return f"No proof: {done.proof_reason}." if done.proof and done.verified else ""
    return f"{proof_words(done.proof).capitalize()}: {some_names(done.proving_tests)}"


def _stopped(stopped: Stopped) -> ReportItem:
    lines = [stopped.reason, *([f"The end of the output of {stopped.check}:"] if stopped.output else [])]
    return ReportItem(id=stopped.packet, title=stopped.title, lines=lines, output=stopped.output)


def _doubtful(doubtful: Doubtful) -> ReportItem:
    return ReportItem(id=doubtful.packet, title=doubtful.title, lines=doubtful.doubts)


def _cost(cost: Cost) -> str:
    attempts = counted(cost.attempts, "attempt")
    reviews = f" Reviews cost ${cost.reviews_usd:,.2f}." if cost.reviews_usd else ""
    if cost.attempts and cost.attempts_without_cost == cost.attempts:
        return f"{attempts}, of unknown cost.{reviews}"
    unknown = f" That leaves out {cost.attempts_without_cost:,} of unknown cost." if cost.attempts_without_cost else ""
    return f"${cost.agents_usd:,.2f} for {attempts}.{unknown}{reviews}"


def _run(run: PastRun) -> ReportItem:
    if run.ended_at:
        ending = f"{run.state} at {_time(run.ended_at)}: {run.reason}"
    else:
        ending = "is still going" if run.state == "running" else "died without a word"
    return ReportItem(id=run.id, title=f"Started at {_time(run.started_at)}, and {ending.rstrip('.')}.")


def _as_html(page: ReportPage) -> str:
    sections = "\n".join(map(_html_section, page.sections))
    return html_page(page.title, _STYLE, f"<p>{_html_text(page.lead)}</p>\n{sections}")


def _html_section(section: ReportPart) -> str:
    items = "\n".join(map(_html_item, section.items))
    return f'<h2>{_html_text(section.heading)}</h2>\n<ul class="{section.tone}">\n{items}\n</ul>'


def _html_item(item: ReportItem) -> str:
    title = f"<strong>{_html_text(item.title)}</strong>" if item.lines else _html_text(item.title)
    parts = [f"<p><code>{_html_text(item.id)}</code> {title}</p>" if item.id else f"<p>{title}</p>"]
    parts += [f"<p>{_html_text(line)}</p>" for line in item.lines]
    if item.output:
        parts.append(f"<pre>{_html_text(item.output)}</pre>")
    if item.command:
        parts.append(f"<p>Next: <code>{_html_text(item.command)}</code></p>")
    return f"<li>{''.join(parts)}</li>"


def _html_text(text: str) -> str:
    return escape(without_controls(text))


def _as_markdown(page: ReportPage) -> str:
    blocks = [f"# {_markdown_text(page.title)}", _markdown_text(page.lead)]
    for section in page.sections:
        blocks += [f"## {section.heading}", "\n".join(line for item in section.items for line in _markdown_item(item))]
    return "\n\n".join(blocks) + "\n"


def _markdown_item(item: ReportItem) -> Iterator[str]:
    yield f"- `{item.id}` {_markdown_text(item.title)}" if item.id else f"- {_markdown_text(item.title)}"
    yield from (f"  - {_markdown_text(line)}" for line in item.lines)
    if item.output:
        fence = backticks_for(item.output, 3)
        yield textwrap.indent(f"{fence}\n{without_controls(item.output)}\n{fence}", "    ")
    if item.command:
        fence = backticks_for(item.command, 1)
        yield f"  - Next: {fence}{' '.join(without_controls(item.command).split())}{fence}"


def _markdown_text(text: str) -> str:
    one_line = " ".join(without_controls(text).split())
    return _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", one_line)
