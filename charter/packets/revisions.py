"""Asking for changes to finished work."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from charter.diffs import stored_files
from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.packets import Comment
from charter.events.requests import TreeRecorded
from charter.git.contents import TreeFiles
from charter.git.repository import open_git
from charter.ledger.core import Ledger, short_text, whole_work
from charter.ledger.inputs import suggestion, typed
from charter.packets.authoring import stored
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import threads as rules
from charter.rules.creation import Draft
from charter.rules.ids import packet_named
from charter.rules.pull_requests import is_pull_request_branch
from charter.rules.threads import thread_of
from charter.rules.validation import MAX_PACKET_BYTES, encoded_size, validate_name, validate_work

MAX_COMMENTS = 200
MAX_QUOTE_CHARS = 200
_TYPED_COMMENT = re.compile(r"(?P<file>[^\n]+?):(?P<line>[0-9]{1,9}):(?P<text>.*)", re.DOTALL)
_COMMENT_HINT = "Write it as FILE:LINE:TEXT, as in --comment 'src/auth.py:42:Use a constant here'."


def revise(
    ledger: Ledger,
    packet_id: str,
    *,
    note: str = "",
    comments: Sequence[Comment | Mapping[str, Any] | str] = (),
    key: str | None = None,
    seen: int | None = None,
) -> str:
    """Queue a packet that changes finished or rejected work, and return its id.

    A comment is `FILE:LINE:TEXT`, or has the fields of `Comment`. Lines count as in the packet's diff. `seen` is the
    seq at which the person looked: if the work was redone or revised since, nothing is queued.
    """
    ledger.require_writable()
    if ledger.is_agent:
        raise CharterError("Only a person may ask for a revision.", "Add a packet for the change instead.")
    if len(comments) > MAX_COMMENTS:
        raise BadInput(f"A revision takes up to {MAX_COMMENTS} comments.", "Send the rest with a second one.")
    revised = ledger.read(lambda state: packet_named(state, packet_id), seen)
    rules.require_revisable(revised)
    if revised.published and not is_pull_request_branch(revised.published):
        raise CharterError(
            f"{revised.id} is out for review as {revised.published}, and only a [forge] can add to that.",
            f"Run `charter cancel {revised.id} --reason '...'`, and then `charter retry {revised.id} --keep`.",
            code="published",
        )
    given = [_as_comment(each, f"Comment {number}") for number, each in enumerate(comments, 1)]
    recorded = ledger.read(lambda state: state.request(revised.worked).recorded if revised.worked else None)
    return queue_revision(ledger, revised, note, _placed(ledger, given, recorded), key=key, as_seen=seen is not None)


def queue_revision(
    ledger: Ledger,
    revised: PacketState,
    note: str,
    comments: Sequence[Comment],
    *,
    key: str | None = None,
    actor: str | None = None,
    as_seen: bool = False,
) -> str:
    """`revise`, for comments that are taken as they are. `actor` is for a revision that no person typed."""
    if not (note.strip() or comments or revised.rejection):
        raise BadInput("Say what should change.", "Give --note TEXT, or --comment FILE:LINE:TEXT.")
    if key is not None:
        validate_name(key, "key")
    first = ledger.read(lambda state: thread_of(state, revised)[0])
    instruction = note.strip() or f"Revise: {title_of(first.work)}"
    draft = Draft(rules.work_of_revision(whole_work(ledger, revised), instruction), key=key)
    validate_work(draft.work, "The revision")
    stored(ledger, [draft])
    short, ids = [_shortened(ledger, comment) for comment in comments], list[str]()

    def decide(state: State) -> list[Event]:
        now = state.packet(revised.id)
        if now.worked != revised.worked or (as_seen and now.revisions != revised.revisions):
            raise CharterError(f"{now.id} changed while you were reviewing it.", f"Read `charter show {now.id}` again.")
        revision, events = rules.revise(state, now, draft, short, actor or ledger.actor)
        ids[:] = [revision]
        return events

    ledger.transact(decide, actor=actor)
    return ids[0]


def _as_comment(given: Comment | Mapping[str, Any] | str, where: str) -> Comment:
    if isinstance(given, str):
        if (parts := _TYPED_COMMENT.fullmatch(given)) is None:
            raise BadInput(f"{where} names no file and line: {given[:80]!r}.", _COMMENT_HINT)
        given = {"file": parts["file"].strip(), "line": int(parts["line"]), "text": parts["text"]}
    comment = typed(given, Comment, where)
    if encoded_size(comment, where) > MAX_PACKET_BYTES:
        raise BadInput(f"{where} is over the limit of 1 MB.", "Shorten it.")
    if not comment.text.strip():
        raise BadInput(f"{where} has no text.", _COMMENT_HINT)
    if comment.line is not None and (comment.line < 1 or not comment.file):
        raise BadInput(f"{where} needs a file, and a line from 1.", _COMMENT_HINT)
    return replace(comment, text=comment.text.strip(), text_blob=None)


def _placed(ledger: Ledger, comments: list[Comment], recorded: TreeRecorded | None) -> list[Comment]:
    """Each comment with its line quoted, since later work moves the lines. Another host's trees may not be here."""
    git = open_git(ledger.location)
    if not (comments and recorded and git.has_trees(recorded.base_tree, recorded.tree)):
        return comments
    before, after = TreeFiles(git, recorded.base_tree), TreeFiles(git, recorded.tree)
    diff = ledger.log.blobs.find(recorded.diff_blob)
    files = stored_files(diff) if diff else ()
    old_paths = {os.fsdecode(file.name): os.fsdecode(file.old_name) for file in files if file.old_name}
    return [_with_quote(ledger.root, each, before, after, old_paths) if each.file else each for each in comments]


def _with_quote(
    root: Path, comment: Comment, before: TreeFiles, after: TreeFiles, old_paths: dict[str, str]
) -> Comment:
    assert comment.file
    spellings = [os.path.relpath(folder / comment.file, root) for folder in (root, Path.cwd())]
    path = next((each for each in spellings if each in after.entries or each in before.entries), None)
    if path is None:
        raise BadInput(f"The work has no file {comment.file}.", suggestion(comment.file, after.paths()))
    if comment.line is None:
        return replace(comment, file=path)
    is_removed = comment.removed or path not in after.entries
    content = (before.read(old_paths.get(path, path)) if is_removed else after.read(path)) or b""
    if b"\0" in content:  # it is not text, or too large to read
        return replace(comment, file=path, removed=is_removed)
    lines = content.removesuffix(b"\n").split(b"\n")
    if comment.line > len(lines):
        raise BadInput(f"{path} has no line {comment.line}. Its last is {len(lines)}.", "Count as in the work's diff.")
    return replace(comment, file=path, removed=is_removed, quote=lines[comment.line - 1].decode(errors="replace"))


def _shortened(ledger: Ledger, comment: Comment) -> Comment:
    text, blob = short_text(ledger, comment.text)
    quote = comment.quote and ledger.masker.mask_text(comment.quote).strip()[:MAX_QUOTE_CHARS]
    return replace(comment, text=text, text_blob=blob, quote=quote)
