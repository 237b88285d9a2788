"""One packet's page: its attempts, and one attempt's prompt, output, diff or checks."""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

import charter
from charter import Ledger, Packet, Request, Snapshot
from charter.presentation import MAX_ATTEMPTS
from charter.web.cards import Answer, ViewQuery, answer, card, decision

if TYPE_CHECKING:
    from charter.presentation import ChangedFile

Tab = Literal["checks", "diff", "output", "prompt"]

MAX_TEXT_BYTES = 256 << 10
MAX_LIVE_BYTES = 64 << 10
MAX_CHECK_BYTES = 16 << 10
MAX_RELATED = 50
MAX_FILES = 500
GROUP_BYTES = 256 << 10  # of a diff: for the held files, for the protected ones, and for the rest
CHOSEN_FILE_BYTES = 1 << 20


class Which(ViewQuery, kw_only=True):
    id: str  # a packet's, or a request's to open that attempt
    tab: Tab | None = None
    file: str | None = None  # one in the diff, to show more of


def packet_page(ledger: Ledger, asked: Which) -> Answer:
    def query(now: Snapshot) -> Answer:
        found = now.full_id(asked.id)
        packet = now.packet(found if found.startswith("wp-") else now.request(found).packet)
        chosen = _latest_request(now, packet, asked.tab) if found == packet.id else found
        related = {
            "after": packet.after,
            "dependants": now.dependants(packet.id, MAX_RELATED),
            "parent": [packet.parent] if packet.parent else [],
            "children": now.children(packet.id),
        }
        return {
            "card": decision(ledger, now, packet),
            "packet": packet,
            "checks": packet.checks(),
            "spending": now.spending(packet.id),
            "decisions": now.decisions(packet.id),
            "max_attempts": MAX_ATTEMPTS[packet.complexity],
            "requests": [now.request(each) for each in packet.requests],
            "agent_ms": {each: now.traces(each).agent_ms for each in packet.requests},
            "thread": [_turn(now.packet(each.id)) for each in packet.thread],
            "related": {name: [card(now.packet(each)) for each in ids[:MAX_RELATED]] for name, ids in related.items()},
            "attempt": _attempt(ledger, now, chosen, packet, asked) if chosen else None,
        }

    return answer(ledger, asked, query)


def _turn(packet: Packet) -> Answer:
    """One packet of a thread: what was asked, and what its agent said."""
    return {
        "card": card(packet),
        "asked": packet.instruction.strip() if packet.revises else packet.title,
        "by": packet.invoked_by,
        "created_at": packet.created_at,
        "comments": packet.comments,
        "summary": packet.result and packet.result.summary,
    }


def _latest_request(now: Snapshot, packet: Packet, tab: Tab | None) -> str | None:
    if tab == "diff" and (worked := now.last_worked(packet.id)):  # as in `charter show --diff`
        return worked
    return packet.requests[-1] if packet.requests else None


def _attempt(ledger: Ledger, now: Snapshot, request_id: str, packet: Packet, asked: Which) -> Answer:
    request = now.request(request_id)
    traces = now.traces(request_id)
    tab = asked.tab or _usual_tab(request, is_held=bool(traces.files_changed and _waits_for_approval(now, packet)))
    shown: Answer = {"id": request.id, "tab": tab, "files_changed": traces.files_changed}
    if tab == "checks":
        runs = {"checks": request.checks, "with_originals": [run for run in traces.with_originals if not run.passed]}
        return shown | {
            name: [{"run": run, "output": _text(ledger, run.output_blob, MAX_CHECK_BYTES)} for run in group]
            for name, group in runs.items()
        }
    if tab == "output" and traces.agent_is_running and asked.at is None:
        body: Answer = {"text": now.output_so_far(request.id, MAX_LIVE_BYTES)}
        return {**shown, "live": not packet.owner_died, "elsewhere": traces.runs_elsewhere, "body": body}
    if tab == "diff" and traces.diff_blob and (path := charter.blob_path(ledger, traces.diff_blob)):
        body = _diff_body(path, now.changed_files(request.id), asked.file)
        return {**shown, "body": {**body, "blob": traces.diff_blob}}
    blob = {"prompt": request.prompt_sha256, "output": traces.output_blob, "diff": traces.diff_blob}[tab]
    return {**shown, "body": _text(ledger, blob, MAX_TEXT_BYTES) if blob else None}


def _waits_for_approval(now: Snapshot, packet: Packet) -> bool:
    approval = now.offers(packet.id).approve
    return approval is not None and approval.subject == "tree"


def _usual_tab(request: Request, *, is_held: bool) -> Tab:
    if is_held:
        return "diff"
    return "checks" if request.checks else "output" if request.started_at else "prompt"


def _text(ledger: Ledger, blob: str, limit_bytes: int) -> Answer:
    path = charter.blob_path(ledger, blob)
    cut = path is not None and path.stat().st_size > limit_bytes
    return {"text": ledger.excerpt(blob, limit_bytes), "blob": path and blob, "cut": cut}


def _diff_body(blob: Path, files: "list[ChangedFile]", chosen: str | None) -> Answer:
    """`text` has the start of each file's part, and `lines` says how much of it is whose. `chosen` gets more room."""
    listed = files[:MAX_FILES]
    room = _shares(listed)
    texts, entries = [], []
    with blob.open("rb") as diff:
        for file in listed:
            part = file.part
            limit = CHOSEN_FILE_BYTES if part.path == chosen else room[part.start]
            data = _whole_lines(diff, part.start, min(limit, part.end - part.start))
            texts.append(data.decode(errors="replace"))
            entries.append(
                {
                    "path": part.path,
                    "renamed_from": part.old_path,
                    "attention": file.attention,
                    "added": part.added,
                    "removed": part.removed,
                    "lines": data.count(b"\n"),
                    "cut": len(data) < part.end - part.start,
                }
            )
    unlisted = len(files) - len(listed)
    cut = unlisted > 0 or any(entry["cut"] for entry in entries)
    return {"text": "".join(texts), "files": entries, "unlisted": unlisted, "cut": cut}


def _shares(files: "list[ChangedFile]") -> dict[int, int]:
    """The bytes for each file, by its start. Small files are whole, and large ones share what those leave."""
    shares = {}
    for attention in ("held", "protected", None):
        parts = sorted((file.part for file in files if file.attention == attention), key=lambda p: p.end - p.start)
        left = GROUP_BYTES
        for index, part in enumerate(parts):
            shares[part.start] = min(part.end - part.start, left // (len(parts) - index))
            left -= shares[part.start]
    return shares


def _whole_lines(diff: BinaryIO, start: int, limit: int) -> bytes:
    diff.seek(start)
    data = diff.read(limit)
    return data[: data.rfind(b"\n") + 1]
