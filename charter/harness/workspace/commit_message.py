"""The commit of a packet's work: a short subject, the agent's summary, the trailers, and the requester as author."""

import re
import textwrap

from charter.events.packets import Verdict
from charter.git.repository import Git
from charter.ledger.core import Ledger, synced_position
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.rules.names import without_controls
from charter.signing.approval_rules import requester_of

WIDTH = 72
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)\.\s+(?=[A-Z`])")
_LIST_MARK = re.compile(r"\s*(?:[-*]|\d+\.)?\s*")

# What a forge or a CI service acts on, wherever it stands in a message.
_CLOSES_ISSUE = re.compile(
    r"\b((?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|implement(?:s|ed|ing)?|reopen(?:s|ed|ing)?)\b"
    r"(?=[\s:*_]{0,20}(?:issues?\s+)?[\[(<]?(?:[\w./-]{0,200}[#!]\d|https?://|(?-i:[A-Z][A-Z0-9_]{1,20}-\d)|gh-\d))",
    re.IGNORECASE,
)
_SKIPS_CI = re.compile(
    r"\[(\s*(?:skip\s[\w\s-]{1,30}|[\w-]{1,30}\s+skip|(?:skip|no)[\s_-]*ci|ci[_-]skip)\s*)\]|\*{3}(NO_CI)\*{3}",
    re.IGNORECASE,
)
# Lines that git or a tool reads: a trailer, a note of a revert, and where `git am` takes a patch to begin.
_IS_READ = re.compile(
    r"\s*(?:\w+(?:-\w+)+\s*:|BREAKING CHANGE:|(?:From|Date|Subject|Index): |This reverts commit |diff -|---|#|-+ ?>8)"
)


def packet_commit(ledger: Ledger, git: Git, packet: PacketState, request: str, parent: str, verdict: Verdict) -> str:
    """The commit of the verdict's tree that lands, or is published."""
    assert verdict.tree
    message = commit_message(ledger, packet, request, verdict)
    return git.lasting_commit(verdict.tree, [parent], message, _author(ledger, git, packet))


def commit_message(ledger: Ledger, packet: PacketState, request: str, verdict: Verdict | None = None) -> str:
    """Work that has no verdict yet gets only its subject and trailers."""
    subject, body = subject_for(packet), body_of(verdict.summary) if verdict else ""
    proof = f"\nCharter-Proof: {verdict.proof}" if verdict and verdict.proof else ""
    paragraphs = [subject, body if body.rstrip(".") != subject else "", trailers(ledger, packet.id, request) + proof]
    return "\n\n".join(filter(None, paragraphs))


def trailers(ledger: Ledger, packet: str, request: str) -> str:
    """They lead from a commit to its record, and anchor the log's head in git."""
    ledger_id, head = ledger.read(lambda state: state.ledger().id), synced_position(ledger)
    anchor = f"{ledger_id} {head.seq} {head.hash.decode()}"
    return f"Charter-Packet: {packet}\nCharter-Request: {request}\nCharter-Ledger: {anchor}"


def subject_for(packet: PacketState) -> str:
    """A person's instruction may be meant to close an issue. An agent's stays text."""
    title, is_by_agent = title_of(packet.work), packet.depth > 0
    return subject_of(_disarmed(title) if is_by_agent else title)


def subject_of(title: str) -> str:
    """The title's first sentence, cut at a word if it is long."""
    sentence = _SENTENCE_END.split(title.lstrip("# "), maxsplit=1)[0]
    subject = " ".join(without_controls(sentence).split()).removesuffix(".") or "Work on a packet"
    if len(subject) > WIDTH:
        start = subject[:WIDTH].rpartition(" ")[0].rstrip(",;:")
        subject = (start if len(start) >= WIDTH // 2 else subject[: WIDTH - 1]) + "…"
    return f"> {subject}" if subject.lower().startswith(("charter-", "fixup!", "squash!", "amend!")) else subject


def body_of(summary: str) -> str:
    """Wrapped, and quoted wherever a line could be taken for more than text."""
    lines = [part for line in _disarmed(summary).strip().split("\n") for part in _wrapped(line.rstrip())]
    return "\n".join(f"> {line}" if _IS_READ.match(line) else line for line in lines)


def _disarmed(text: str) -> str:
    """`Fixes #1` becomes `Fixes (see) #1`, and `[skip ci]` becomes `(skip ci)`."""
    text = _SKIPS_CI.sub(lambda found: f"({found[1] or found[2]})", without_controls(text))
    return _CLOSES_ISSUE.sub(r"\1 (see)", text)


def _wrapped(line: str) -> list[str]:
    if len(line) <= WIDTH or line.startswith(("    ", "\t")):  # indented lines are code
        return [line]
    mark = _LIST_MARK.match(line)
    indent = " " * (mark.end() if mark else 0)
    return textwrap.wrap(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _author(ledger: Ledger, git: Git, packet: PacketState) -> dict[str, str]:
    """Git's variables for the requester. The log has only their address, so their name is that of their last commit."""
    email = ledger.read(lambda state: requester_of(state, packet.id))
    if not email or email == git.setting("user.email"):
        return {}
    search = ("-1", "--all", "--no-show-signature", "--fixed-strings", f"--author=<{email}>", "--format=%aN")
    name = git.run("log", *search, ok=None).stdout.decode(errors="replace").strip()
    return {"GIT_AUTHOR_NAME": name or email.partition("@")[0] or email, "GIT_AUTHOR_EMAIL": email}
