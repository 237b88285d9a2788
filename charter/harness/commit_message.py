"""The commit of a packet's work: a short subject, the agent's summary, the trailers, and the requester as author."""

import re
import textwrap

from charter.events.packets import RecordedVerdict
from charter.git.repository import Git
from charter.ledger.core import Ledger, synced_position
from charter.names import without_controls
from charter.projections.packets import PacketState
from charter.signing.approval_rules import requester_of

WIDTH = 72
MAX_SUBJECT = 160  # a long sentence is better than half of one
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


def packet_commit(
    ledger: Ledger, git: Git, packet: PacketState, request: str, parent: str, verdict: RecordedVerdict
) -> str:
    """The commit of the verdict's tree that lands, or is published."""
    assert verdict.tree
    message = commit_message(ledger, packet, request, verdict)
    return git.lasting_commit(verdict.tree, [parent], message, _author(ledger, git, packet))


def commit_message(ledger: Ledger, packet: PacketState, request: str, verdict: RecordedVerdict | None = None) -> str:
    """Work that has no verdict yet gets only its subject and trailers."""
    subject, body = subject_for(packet, verdict), body_of(verdict.summary) if verdict else ""
    proof = f"\nCharter-Proof: {verdict.proof}" if verdict and verdict.proof else ""
    paragraphs = [subject, body if body.rstrip(".") != subject else "", trailers(ledger, packet.id, request) + proof]
    return "\n\n".join(filter(None, paragraphs))


def trailers(ledger: Ledger, packet: str, request: str) -> str:
    """They lead from a commit to its record, and anchor the log's head in git."""
    ledger_id, head = ledger.ledger_id(), synced_position(ledger)
    anchor = f"{ledger_id} {head.seq} {head.hash.decode()}"
    return f"Charter-Packet: {packet}\nCharter-Request: {request}\nCharter-Ledger: {anchor}"


def subject_for(packet: PacketState, verdict: RecordedVerdict | None = None) -> str:
    """A person's words may be meant to close an issue. An agent's stay text."""
    work, is_by_agent = packet.work, packet.depth > 0
    title, instruction = (_disarmed(text) if is_by_agent else text for text in (work.title or "", work.instruction))
    agents_title, summary = (
        _disarmed(text or "") for text in ((verdict.title, verdict.summary) if verdict else ("", ""))
    )
    is_own_summary = verdict is not None and not summary.startswith(("the agent exited", "Done by its children"))
    return subject_of(title or agents_title, instruction, summary if is_own_summary else "")


def subject_of(title: str, *texts: str) -> str:
    """The title, or else the first sentence of a text: the first that fits. No sentence is cut off."""
    lines = (text.strip().partition("\n\n" if _is_wrapped(text) else "\n")[0].lstrip("# ") for text in texts)
    candidates = [title, *(_SENTENCE_END.split(line, maxsplit=1)[0] for line in lines)]
    whole = [text for each in candidates if (text := " ".join(without_controls(each).split()).removesuffix("."))]
    fitting = [each for each in whole if len(each) <= WIDTH] or [each for each in whole if len(each) <= MAX_SUBJECT]
    subject = whole[0] if title.strip() and whole else next(iter(fitting), "Work on a packet")
    return f"> {subject}" if subject.lower().startswith(("charter-", "fixup!", "squash!", "amend!")) else subject


def _is_wrapped(text: str) -> bool:
    """Whether its first sentence goes on in the next line."""
    first, _, rest = text.strip().partition("\n")
    return len(first) > WIDTH // 2 and rest[:1].islower()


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
