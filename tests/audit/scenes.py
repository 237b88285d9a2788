"""Small invented histories, and ways to tamper with them."""

import json
import subprocess
from hashlib import sha256

import charter
from charter.events import packets as p
from charter.events import requests as r
from charter.events.segments import Head, write_head
from charter.events.work import PinnedSettings
from charter.rules import steering
from tests.support import need

TREE = "a" * 40


def append(ledger, *events):
    return ledger.transact(lambda state: events, actor="charter")


def finished(ledger, instruction="Add a greeting", *, output="1 passed\n", number=1):
    """A packet that went from queued to verified. No agent ran."""
    packet = charter.add(ledger, instruction, test_command="true")
    ids = {"packet": packet, "request": f"rq-{number:08x}"}
    said = ledger.put(f"I did this: {instruction}")
    run = r.CheckRun(
        type="test",
        command="true",
        origin="test_command",
        required=True,
        passed=True,
        exit_code=0,
        duration_ms=5,
        output_blob=ledger.put(output),
    )
    usage = r.Usage(input_tokens=900, output_tokens=40, cost_usd=0.25, cost_basis="reported")
    append(
        ledger,
        p.PacketClaimed(packet=packet, owner=p.Owner(name="dev"), policy=PinnedSettings()),
        p.PhaseChanged(packet=packet, phase="ACCEPTED", reason="claimed"),
        r.RequestPlanned(**ids, attempt=1, agent="dev", prompt_blob=ledger.put(f"Prompt: {instruction}")),
        p.PhaseChanged(packet=packet, phase="EXECUTING", reason="started"),
    )
    append(
        ledger,
        r.RequestExited(
            **ids, exit_code=0, duration_ms=9, stdout_blob=said, stderr_blob=said, output_blob=said, usage=usage
        ),
        p.PhaseChanged(packet=packet, phase="VERIFYING", reason="reported"),
        r.TreeRecorded(**ids, tree=TREE, base_tree="b" * 40, diff_blob=ledger.put(f"+{instruction}"), files_changed=1),
        r.CheckRan(**ids, tree=TREE, purpose="verdict", check=run),
    )
    append(
        ledger,
        p.ResultRecorded(**ids, verdict=p.RecordedVerdict(status="done", verified=True, tree=TREE)),
        p.PhaseChanged(packet=packet, phase="DONE", reason="1 check passed"),
    )
    return packet


def approval(ledger, packet, reason="looks right"):
    return ledger.read(lambda state: steering.approval(state, state.packet(packet), reason))


def first_segment(directory):
    return directory / "events" / "000000000001.jsonl"


def rewrite(directory, change):
    """Forge a history: `change` edits the list of events in place, and all seqs, hashes and `head` are made to fit."""
    path = first_segment(directory)
    events = [json.loads(line) for line in path.read_bytes().splitlines()]
    change(events)
    ends = {event["txn_end"]: seq for seq, event in enumerate(events, 1)}
    digest, lines = "0" * 64, []
    for seq, event in enumerate(events, 1):
        event.pop("hash", None)
        event["seq"], event["txn_end"] = seq, ends[event["txn_end"]]
        body = json.dumps(event, separators=(",", ":"), ensure_ascii=False)[:-1]
        digest = sha256((digest + body).encode()).hexdigest()
        lines.append(f'{body},"hash":"{digest}"}}\n')
    path.write_text("".join(lines))
    write_head(str(directory / "head"), Head(len(lines), digest.encode()))


def the(events, kind):
    return next(event for event in events if event["type"] == kind)


def make_key(folder, name):
    """A private key, and an allowed-signers file that names it NAME@example.com."""
    key = folder / name
    subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers = folder / f"{name}.signers"
    signers.write_text(f"{name}@example.com {key.with_suffix('.pub').read_text()}")
    return key, signers
