"""What the page says, and in which order. Every string here is plain text, which each format escapes."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Literal, TypeVar

from msgspec import Struct

from charter.packets.concerns import Concern
from charter.packets.digest import Cost, Digest, Doubtful, Finished, Stopped
from charter.packets.runs import PastRun
from charter.packets.views import Page
from charter.rules.names import some_names

T = TypeVar("T")
Tone = Literal["good", "warning", "bad", "plain"]

_WHOSE_TEST = {"hidden_test": "a hidden test", "given_test": "an existing test", "own_test": "the agent's own test"}


class Item(Struct, kw_only=True):
    id: str | None = None
    title: str
    lines: Sequence[str] = ()
    output: str | None = None
    command: str | None = None


class Section(Struct):
    heading: str
    tone: Tone
    items: Sequence[Item]


class Outline(Struct):
    title: str
    lead: str
    sections: Sequence[Section]


def outline(digest: Digest) -> Outline:
    nothing = Section("Needs you", "good", [Item(title="Nothing.")])
    sections = [
        _section("Needs you", "warning", digest.needs_you, _concern) if digest.needs_you.total else nothing,
        _section("Done", "good", digest.done, _finished),
        _section("Failed", "bad", digest.failed, _stopped),
        _section("Rejected or cancelled", "plain", digest.cancelled, _stopped),
        _section("Flaky or unconfirmed", "warning", digest.doubtful, _doubtful),
        Section("Cost", "plain", [Item(title=_cost(digest.cost))]),
        Section("Runs", "plain", [_run(run) for run in digest.runs] or [Item(title="There was no run.")]),
    ]
    counts = f"{digest.done.total:,} done, {digest.failed.total:,} failed, {digest.unfinished:,} queued or running"
    zone = datetime.fromisoformat(digest.until).astimezone().tzname()
    lead = f"From {_time(digest.since)} to {_time(digest.until)} {zone}: {counts}."
    return Outline(f"Charter report: {digest.project}", lead, [each for each in sections if each.items])


def _section(heading: str, tone: Tone, page: Page[T], item: Callable[[T], Item]) -> Section:
    more = [Item(title=f"And {page.total - len(page):,} more.")] if page.total > len(page) else []
    return Section(f"{heading} ({page.total:,})", tone, [*map(item, page), *more])


def _time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%a %Y-%m-%d %H:%M}"


def _concern(concern: Concern) -> Item:
    if concern.title:
        lines = [f"{concern.kind.capitalize()}: {concern.message}"]
        return Item(id=concern.packet, title=concern.title, lines=lines, command=concern.next_command)
    resumes = [f"It resumes at {_time(concern.until)}."] if concern.until else []
    return Item(title=concern.message, lines=resumes, command=concern.next_command)


def _finished(done: Finished) -> Item:
    place = "No commit of its own."
    if done.commit:
        verb = "Out for review" if done.is_published else "Landed"
        place = f"{verb} on {done.branch} as {done.commit[:12]}."
    facts = [place, "Verified." if done.verified else "Unverified.", done.revises and f"Revises {done.revises}."]
    lines = [done.summary, " ".join(filter(None, facts)), done.pull_request_url, _proof(done)]
    return Item(id=done.packet, title=done.title, lines=[line for line in lines if line])


def _proof(done: Finished) -> str:
    if done.proof is None or done.proof == "none":
        return f"No proof: {done.proof_reason}." if done.proof and done.verified else ""
    return f"Proven by {_WHOSE_TEST[done.proof]}: {some_names(done.proving_tests)}"


def _stopped(stopped: Stopped) -> Item:
    lines = [stopped.reason, *([f"The end of the output of {stopped.check}:"] if stopped.output else [])]
    return Item(id=stopped.packet, title=stopped.title, lines=lines, output=stopped.output)


def _doubtful(doubtful: Doubtful) -> Item:
    return Item(id=doubtful.packet, title=doubtful.title, lines=doubtful.doubts)


def _cost(cost: Cost) -> str:
    attempts = f"{cost.attempts:,} {'attempt' if cost.attempts == 1 else 'attempts'}"
    reviews = f" Reviews cost ${cost.reviews_usd:,.2f}." if cost.reviews_usd else ""
    if cost.attempts and cost.attempts_without_cost == cost.attempts:
        return f"{attempts}, of unknown cost.{reviews}"
    unknown = f" That leaves out {cost.attempts_without_cost:,} of unknown cost." if cost.attempts_without_cost else ""
    return f"${cost.agents_usd:,.2f} for {attempts}.{unknown}{reviews}"


def _run(run: PastRun) -> Item:
    if run.ended_at:
        ending = f"{run.state} at {_time(run.ended_at)}: {run.reason}"
    else:
        ending = "is still going" if run.state == "running" else "died without a word"
    return Item(id=run.id, title=f"Started at {_time(run.started_at)}, and {ending.rstrip('.')}.")
