"""The SQL views and the Python folds are two readings of one log. This holds them to each other."""

from datetime import datetime

import msgspec

from charter.analysis.connection import connect_for
from charter.events.envelope import timestamp, type_of
from charter.events.ledger import BaseChecked
from charter.events.requests import CheckRan, CheckRun
from charter.events.work import Work
from charter.harness.commands.manual_reports import BY_HAND
from charter.packets.views import request_view
from charter.projections.fold import fold
from charter.projections.packets import ACTIVE, STATUSES
from charter.projections.requests import last_runs
from charter.rules.evidence import _said


def assert_views_equal_folds(ledger, at=None):
    """Compare every view with a fold of the log up to `at`. Other writers may be at work."""
    seq = ledger.position(at).seq
    commands = [command for command in ledger.log.segments.read() if command.end.seq <= seq]
    events = [event for command in commands for event in command.events]
    state = fold(events)
    lines = [line for command in commands for line in command.lines]
    expected = {
        "events ORDER BY seq": [_event(event, line) for event, line in zip(events, lines, strict=True)],
        "packets ORDER BY seq": [_packet(state, packet) for packet in state.packets.values()],
        "requests ORDER BY seq": [_request(ledger, request) for request in state.requests.values()],
        "phases ORDER BY packet, seq": [row for _, packet in sorted(state.packets.items()) for row in _phases(packet)],
        "checks ORDER BY seq": [_check(state, event) for event in events if isinstance(event, CheckRan | BaseChecked)],
        "criteria ORDER BY packet, number": [
            row for _, packet in sorted(state.packets.items()) for row in _criteria(state, packet)
        ],
        "specs ORDER BY id": [_spec(spec) for _, spec in sorted(state.specs().items())],
    }
    with connect_for(ledger, " ".join(expected), at=seq) as db:
        for source, wanted in expected.items():
            names = [column[0] for column in db.execute(f"FROM {source}").description]
            rows = [dict(zip(names, row, strict=True)) for row in db.fetchall()]
            assert len(rows) == len(wanted), f"{source} at seq {seq}: {len(rows)} rows, not {len(wanted)}"
            for row, fields in zip(rows, wanted, strict=True):
                for name, value in fields.items():
                    found, folded = _plain(row[name]), _plain(value)
                    assert found == folded, f"{source} at seq {seq}: {name} is {found!r}, not {folded!r}, in {row}"


def _plain(value):
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime):
        return timestamp(value)
    return round(value, 6) if isinstance(value, float) else value


def _fields(value, names):
    return {name: getattr(value, name, None) for name in (names.split() if isinstance(names, str) else names)}


def _event(event, line):
    return {**_fields(event, "seq ts actor packet request txn_end"), "type": type_of(event), "data": line[:-1].decode()}


def _packet(state, packet):
    phases = [entry[0] for entry in packet.history]
    requests = [state.requests[each] for each in packet.requests]
    return {
        **_fields(packet.work, Work.__struct_fields__),
        **_fields(packet, "id seq phase reason cause verified recheck_holds needs_person invoked_by created_at"),
        **_fields(packet, "updated_at fix_iteration requests work_blob commit signed_off_by owner key source"),
        **_fields(packet, "revises comments"),
        **_fields(packet.verdict, "summary unverified_reason manual output_files criteria_met confirmed_by tree"),
        **_fields(packet.verdict, "criteria_tests requirements"),
        **_fields(packet.verdict, "checked_in sandbox exit_code_only uncovered_files same_behaviour changed_tests"),
        "title": packet.work.title or (packet.verdict and packet.verdict.title),
        "opinion": packet.verdict and packet.verdict.second_opinion,
        "status": STATUSES[packet.phase][0],
        "legacy_status": STATUSES[packet.phase][1],
        "active": packet.phase in ACTIVE,
        "ready": packet.phase == "PENDING" and all(state.packets[each].settled for each in packet.work.after),
        "rejected": phases[-2:] == ["DONE", "CANCELLED"],
        "done_at": packet.history[-1][1] if packet.phase == "DONE" and len(phases) > 1 else None,
        "attempts": sum(map(_by_agent, requests)),
        "result_request": packet.verdict_request,
        "result_blob": packet.verdict and packet.verdict.text_blob,
        "published_branch": packet.published,
        "pull_request": packet.pull_request and _fields(packet.pull_request, "url state approved_by merged_by ejected"),
        "held_commands": packet.held,
    }


def _by_agent(request):
    return request.started is not None and request.started.runner != BY_HAND


def _request(ledger, request):
    view = request_view(ledger, request)
    required = [run.passed for run in last_runs(request.checks) if run.required]
    return {
        **_fields(view, "id packet status reason attempt agent spec_ids pins prompt_sha256 claim exit_code runner"),
        **_fields(view, "model session usage tree branch created_at started_at ended_at"),
        **_fields(view.usage, view.usage.__struct_fields__),
        **_fields(request.exited, "duration_ms stdout_blob stderr_blob output_blob"),
        **_fields(request.recorded, "files_changed diff_blob"),
        **_fields(request.started, "run"),
        "result_text": request.report and request.report.summary,
        "checks_passed": all(required) if required else None,
        "by_agent": _by_agent(request),
    }


def _phases(packet):
    entries = [(None, None, None), *packet.history, (None, None, None)]
    for before, (phase, began, reason), (after, ended, _) in zip(entries, entries[1:], entries[2:], strict=False):
        seconds = ended and (datetime.fromisoformat(ended) - datetime.fromisoformat(began)).total_seconds()
        yield {
            "packet": packet.id,
            "phase": phase,
            "timestamp": began,
            "reason": reason,
            "ended_at": ended,
            "duration_seconds": seconds,
            "previous_phase": before[0],
            "next_phase": after,
        }


def _check(state, event):
    decisive = last_runs(state.requests[event.request].checks) if isinstance(event, CheckRan) else []
    return {
        **_fields(event, "seq ts packet request run tree"),
        **_fields(event.check, CheckRun.__struct_fields__),
        "purpose": getattr(event, "purpose", "base"),
        "decisive": any(run is event.check for run in decisive),
    }


def _criteria(state, packet):
    claim = state.requests[packet.verdict_request].report if packet.verdict_request else None
    for number, criterion in enumerate(packet.work.success_criteria, 1):
        yield {
            "packet": packet.id,
            "number": number,
            "criterion": criterion,
            "met": packet.verdict and packet.verdict.criteria_met.get(criterion),
            "confirmed_by": packet.verdict and packet.verdict.confirmed_by.get(criterion),
            "claimed": claim and _said(claim.criteria_met, criterion),
            "request": packet.verdict_request,
        }


def _spec(spec):
    return _fields(spec, "id path title version kind status removed body_blob")
