"""What agents are told about Charter: the guide, and the block in AGENTS.md that points to it."""

import re
from pathlib import Path

from charter.events.errors import BadInput
from charter.ledger.inputs import read_text

GUIDE = """\
# Working with Charter

Charter holds this project's work as packets. Your "done" is a report: Charter runs the checks and decides.

## If Charter started you (CHARTER_REQUEST_ID is set)

Do what the prompt asks, then report. Do not claim other work.

## Otherwise

1. `charter queue` lists the work, and `charter show ID` has one packet's details.
2. `charter claim next` (or `claim ID`) takes a packet, and prints its request id and prompt.
3. Do the work in this checkout, and run the prompt's checks yourself.
4. Report, with `--request ID`. If a check fails, you get its output and a new request to work on and report.

A claim expires after the packet's time limit. `charter claim ID --release` gives it back.

## Reporting

    charter report --status done --message "What you changed"
    charter report --status blocked --message "The question that a person must answer"
    charter report --status failed --message "Why it cannot be done"

## Always

- Queue other work that you find, instead of doing it: `charter add "What to do" --test "CMD"`.
- Never weaken a test or edit charter.toml to pass. Such work waits for a person.
- Leave `approve`, `retry`, `cancel` and `--no-verify` to people, and never edit .charter/.
- Add `--json` to any command for exact output. Exit status 3 means that nothing is ready.

Over MCP the tools are queue, show, add, claim, report, read_spec and sql. Prefer them if you have them.
"""

AGENTS_NAME = "AGENTS.md"
MAX_AGENTS_BYTES = 8 << 20
START, END = "<!-- charter:start -->", "<!-- charter:end -->"
BLOCK = f"""\
{START}
## Charter

Work in this project is tracked with Charter. Run `charter guide` before you start.
Take work with `charter claim next`, hand it in with `charter report`, and queue what else you find with `charter add`.
If Charter started you, do only what its prompt asks.
{END}"""


def write_agents_block(root: Path) -> bool:
    """Put the block in AGENTS.md, or bring it up to date, and keep every other byte. Says whether the file changed."""
    path = root / AGENTS_NAME
    old = b""
    if path.exists():
        read_text(path, MAX_AGENTS_BYTES)  # UTF-8 added to a file in another encoding would spoil it
        old = path.read_bytes()
    newline = b"\r\n" if b"\r\n" in old else b"\n"
    block = BLOCK.encode().replace(b"\n", newline)
    marks = list(re.finditer(rf"(?m)(?:^|(?<=^\xef\xbb\xbf))[ \t]*({START}|{END})(?=[ \t]*\r?$)".encode(), old))
    if not marks:
        gap = b"" if not old or old.endswith(newline * 2) else newline if old.endswith(b"\n") else newline * 2
        new = old + gap + block + newline
    elif [mark[1].decode() for mark in marks] == [START, END]:
        new = old[: marks[0].start(1)] + block + old[marks[1].end() :]
    else:
        raise BadInput(f"{AGENTS_NAME} does not have one {START} followed by one {END}.", "Mend or remove the marks.")
    if new != old:
        path.write_bytes(new)  # in place, since the file is often a link to CLAUDE.md
    return new != old
