"""One packet's page: its attempts, and one attempt's prompt, output, diff or checks."""

import os
from typing import Literal

from charter.audit.entries import entries_at
from charter.audit.stories import Spending
from charter.ledger.core import Ledger
from charter.ledger.location import live_folder
from charter.packets.views import packet_view, request_view
from charter.projections.requests import RequestState, last_runs
from charter.projections.state import State
from charter.rules.ids import resolve
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.web.actions import offers
from charter.web.cards import Answer, View, answer, card, card_of

Tab = Literal["checks", "diff", "output", "prompt"]

MAX_TEXT_BYTES = 256 << 10
MAX_LIVE_BYTES = 64 << 10
MAX_CHECK_BYTES = 16 << 10
MAX_RELATED = 50


class Which(View, kw_only=True):
    id: str  # a packet's, or a request's to open that attempt
    tab: Tab | None = None


def packet_page(ledger: Ledger, asked: Which) -> Answer:
    def query(state: State) -> Answer:
        found = resolve(state, asked.id)
        packet = state.packet(found if found.startswith("wp-") else state.request(found).packet)
        view = packet_view(ledger, state, packet)
        latest = (asked.tab == "diff" and packet.worked) or packet.request  # as in `charter show --diff`
        chosen = latest if found == packet.id else found
        spending = Spending()
        for entry in entries_at(ledger.log.segments, state.places(packet.id)):
            spending.add(entry)
        related = {
            "after": map(state.packet, packet.work.after[:MAX_RELATED]),
            "dependants": state.dependants(packet.id, MAX_RELATED),
            "parent": [state.packet(view.parent)] if view.parent else [],
            "children": map(state.packet, state.children(packet.id)[:MAX_RELATED]),
        }
        return {
            "card": {**card(view), "held_commands": view.held_commands, "offers": offers(state, packet)},
            "packet": view,
            "checks": view.checks(),
            "spending": spending,
            "max_attempts": MAX_ATTEMPTS[view.complexity],
            "requests": [request_view(ledger, state.request(each)) for each in packet.requests],
            "related": {name: [card_of(ledger, state, each) for each in group] for name, group in related.items()},
            "attempt": _attempt(ledger, state.request(chosen), asked, died=view.owner_died) if chosen else None,
        }

    return answer(ledger, asked, query)


def _attempt(ledger: Ledger, request: RequestState, asked: Which, *, died: bool) -> Answer:
    tab = asked.tab or ("checks" if request.checks else "output" if request.started else "prompt")
    shown: Answer = {"id": request.id, "tab": tab, "files_changed": request.recorded and request.recorded.files_changed}
    if tab == "checks":
        failed = [run for run in last_runs(request.originals) if not run.passed]
        runs = {"checks": request.checks, "with_originals": failed}
        return shown | {
            name: [{"run": run, "output": _text(ledger, run.output_blob, MAX_CHECK_BYTES)} for run in group]
            for name, group in runs.items()
        }
    if tab == "output" and request.status == "running" and not request.exited and asked.at is None:
        return {**shown, "live": not died, "body": {"text": _output_so_far(ledger, request.id)}}
    blob = {
        "prompt": request.planned.prompt_blob,
        "output": request.exited.output_blob if request.exited else None,
        "diff": request.recorded.diff_blob if request.recorded else None,
    }[tab]
    return {**shown, "body": _text(ledger, blob, MAX_TEXT_BYTES) if blob else None}


def _text(ledger: Ledger, blob: str, limit_bytes: int) -> Answer:
    path = ledger.log.blobs.find(blob)
    cut = path is not None and path.stat().st_size > limit_bytes
    return {"text": ledger.excerpt(blob, limit_bytes), "blob": path and blob, "cut": cut}


def _output_so_far(ledger: Ledger, request_id: str) -> str:
    """The end of what a running agent has printed."""
    try:
        with (live_folder(ledger.location, request_id) / "output").open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_LIVE_BYTES))
            return file.read(MAX_LIVE_BYTES).decode(errors="replace")
    except FileNotFoundError:  # it has not started, or it runs on another machine
        return ""
