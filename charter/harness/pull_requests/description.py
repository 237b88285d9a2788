"""A pull request's description, in Markdown.

All that a person or an agent wrote is set as code. It then cannot mention a user, close an issue or load an image.
"""

import textwrap
from collections.abc import Iterator

from charter.packets.views import Packet, Result
from charter.rules.markdown import backticks_for, fenced
from charter.rules.names import clipped

MAX_INSTRUCTION_CHARS = 20_000
MAX_ITEM_CHARS = 300
MAX_ITEMS = 40  # in each list. With the limits above, the whole stays below GitHub's 65,536 characters.
WIDTH = 100  # a forge does not wrap code

_MET = {True: "Met", False: "Not met", None: "Not confirmed"}
_PROOFS = {
    "hidden_test": "A test that the agent never saw fails without this change, and passes with it.",
    "given_test": "A test that the agent was given fails without this change, and passes with it.",
    "own_test": "A test that the agent wrote fails without this change, and passes with it.",
    "none": "No test is known to notice this change.",
}


def description_of(packet: Packet) -> str:
    assert packet.result
    sections = [
        ("Instruction", [_block(packet.instruction)]),
        ("Criteria", _bullets([f"{_MET[met]}: {_code(text)}" for text, met in packet.result.criteria_met.items()])),
        ("Checks", list(_checks(packet.result))),
        ("Proof", list(_proof(packet.result))),
    ]
    parts = [part for heading, content in sections if content for part in (f"## {heading}", *content)]
    return "\n\n".join([*parts, f"Opened by Charter for the packet `{packet.id}`."])


def _checks(result: Result) -> Iterator[str]:
    lines = []
    for check in result.verification_result.checks:
        word = "Passed on a retry" if check.flaky else "Passed" if check.passed else "Failed"
        lines.append(f"{word}{'' if check.required else ' (optional)'}: {_code(check.command)}")
    yield from _bullets(lines)
    if not result.verified:
        yield f"This work is **not verified**: {_code(result.unverified_reason or 'no reason is recorded')}"


def _proof(result: Result) -> Iterator[str]:
    yield _PROOFS[result.proof or "none"]
    if result.proof == "none" and result.proof_reason:
        yield _code(result.proof_reason)
    yield from _bullets([_code(test) for test in result.proving_tests])


def _bullets(items: list[str]) -> list[str]:
    more = [f"and {len(items) - MAX_ITEMS} more"] if len(items) > MAX_ITEMS else []
    return ["\n".join(f"- {item}" for item in [*items[:MAX_ITEMS], *more])] if items else []


def _block(text: str) -> str:
    lines = text.strip()[: MAX_INSTRUCTION_CHARS + 1].splitlines()
    wrapped = [textwrap.fill(line, WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines]
    return fenced(clipped("\n".join(wrapped), MAX_INSTRUCTION_CHARS), "text")


def _code(text: str) -> str:
    line = clipped(" ".join(text.split()), MAX_ITEM_CHARS)
    ticks = backticks_for(line)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"
