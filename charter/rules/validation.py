"""What a packet or a check may contain, beyond having the right types."""

import msgspec

from charter.events.errors import BadInput
from charter.events.work import Check, Work

MAX_PACKET_BYTES = 1 << 20
MAX_RESULT_BYTES = 8 << 20
MAX_COMMAND_CHARS = 16_000
MAX_TIMEOUT_MINUTES = 7 * 24 * 60
MAX_CHECK_RETRIES = 10
MAX_NAME_CHARS = 200

_encode = msgspec.json.Encoder().encode


def encoded_size(value: object, where: str) -> int:
    """In bytes, as the log would store it."""
    try:
        return len(_encode(value))
    except UnicodeError:
        raise BadInput(f"{where} has text that is not valid Unicode.", "Pass it as UTF-8.") from None


MAX_TITLE_CHARS = 500


def validate_work(work: Work, where: str = "The packet") -> None:
    size = encoded_size(work, where)
    if size > MAX_PACKET_BYTES:
        raise BadInput(
            f"{where} is {size:,} bytes, over the limit of 1 MB for a packet.",
            "Put long text in a spec document and attach it with --spec.",
        )
    if not work.instruction.strip():
        raise BadInput(f"{where}: instruction is empty.", "Say what the agent should do.")
    validate_name(work.agent, f"{where}: agent")
    _validate_timeout(work.timeout_minutes, where)
    if work.success_criteria and not all(map(str.strip, work.success_criteria)):
        raise BadInput(f"{where}: success_criteria has an empty entry.", "Remove it.")
    if work.title and ("\n" in work.title or len(work.title) > MAX_TITLE_CHARS):
        raise BadInput(f"{where}: a title is one line of at most {MAX_TITLE_CHARS} characters.", "Shorten it.")
    if work.labels and not all(label.strip() and label.isprintable() for label in work.labels):
        raise BadInput(f"{where}: labels has an entry that is empty or not plain text.", "Remove it.")
    for pattern in work.may_change:
        if "::" in pattern:
            raise BadInput(f"{where}: may_change takes files, and not one test.", f"Give {pattern.partition('::')[0]}.")
    if work.test_command is not None:
        _validate_command(work.test_command, f"{where}: test_command")
    for index, check in enumerate(work.verification_spec):
        validate_check(check, f"{where}: verification_spec[{index}]")


def validate_check(check: Check, where: str) -> None:
    _validate_command(check.command, f"{where}: command")
    if check.fix is not None:
        _validate_command(check.fix, f"{where}: fix")
    if check.timeout_minutes is not None:
        _validate_timeout(check.timeout_minutes, where)
    if not 0 <= check.retries <= MAX_CHECK_RETRIES:
        raise BadInput(f"{where}: retries must be from 0 to {MAX_CHECK_RETRIES}.")
    if check.cwd and (check.cwd.startswith("/") or ".." in check.cwd.split("/") or "\0" in check.cwd):
        raise BadInput(f"{where}: cwd {check.cwd!r} is outside the checkout.", "Give a path below its top.")


def validate_name(name: str, what: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise BadInput(f"{what} must be one line of 1 to {MAX_NAME_CHARS} characters.")


def _validate_command(command: str, what: str) -> None:
    if not command.strip() or "\0" in command:
        raise BadInput(f"{what} is empty or has a NUL character.", "An empty command would always pass.")
    if len(command) > MAX_COMMAND_CHARS:
        raise BadInput(f"{what} is over the limit of {MAX_COMMAND_CHARS:,} characters.", "Put it in a script.")


def _validate_timeout(minutes: float, where: str) -> None:
    if not 0 < minutes <= MAX_TIMEOUT_MINUTES:
        raise BadInput(f"{where}: timeout_minutes must be above 0 and at most {MAX_TIMEOUT_MINUTES} (a week).")
