"""The stop hook of Claude Code, Codex and Gemini CLI. It runs after every turn, so it loads the judge late."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from charter.checking.store import Store, home_of, open_store
from charter.events.errors import CharterError
from charter.events.work import Check, Prove
from charter.git.snapshots import snapshot
from charter.ledger.location import locate, started_by

if TYPE_CHECKING:
    from charter.checking.sending_back import Judged

MAX_BLOCKS = 3
CLIENT_SECONDS = 600  # the limit in the client's settings. Charter gives up in time to say so.
SECONDS = CLIENT_SECONDS - 30

Reply = dict[str, str]


class Message(Struct):
    session_id: str = ""
    cwd: str = ""
    hook_event_name: str = "Stop"
    source: str = ""  # why a session starts
    turn_id: str | None = None  # only Codex has it

    @property
    def client(self) -> str:
        return "gemini" if self.hook_event_name == "AfterAgent" else "claude" if self.turn_id is None else "codex"


class Session(Struct):
    """What the hook remembers of one conversation. The first three are trees."""

    started_with: str | None = None
    let_through: str | None = None
    blocked: str | None = None
    blocks: int = 0  # in a row. The clients' own `stop_hook_active` is not reliable.
    problem: str = ""  # with the blocked tree
    raised: set[str] = set()  # the holds that the agent has heard of


def answer_hook(
    message: bytes,
    *,
    base: str | None = None,
    checks: Sequence[Check] = (),
    may_change: Sequence[str] = (),
    prove: Prove | None = None,
    seconds: float = SECONDS,
) -> dict[str, str]:
    """The JSON object to print for a coding client's hook message. No fault makes it raise, or block."""

    def judge(git: Store, asked: Message) -> "Judged":
        from charter.checking.checking import Request
        from charter.checking.sending_back import judge_in_time

        request = Request(
            base=base,
            checks=tuple(checks),
            may_change=tuple(may_change),
            prove=prove,
            client=asked.client,
            session=asked.session_id[:200] or None,
        )
        return judge_in_time(git, request, seconds)

    try:
        return _answer(msgspec.json.decode(message, type=Message), judge)
    except Exception as error:
        return _not_checked(error)


def _answer(message: Message, judge: Callable[[Store, Message], "Judged"]) -> Reply:
    location = locate(message.cwd)
    if location.git_dir is None or os.environ.get("CHARTER_REQUEST_ID") or started_by(location.directory):
        return {}
    file = home_of(location) / f"session-{sha256(message.session_id.encode()).hexdigest()[:16]}.json"
    session, reply = Session(), Reply()
    with suppress(FileNotFoundError, msgspec.DecodeError):
        session = msgspec.json.decode(file.read_bytes(), type=Session)
    with open_store(location) as git:
        if message.hook_event_name in ("Stop", "AfterAgent"):
            tree = snapshot(git)
            reply = _at_stop(session, tree, git.resolve("HEAD", "tree"), lambda: judge(git, message))
            if "decision" in reply:
                session.blocked, session.blocks = tree, session.blocks + 1
            else:
                session.let_through, session.blocked, session.blocks = tree, None, 0
        elif message.hook_event_name == "SessionStart" and message.source != "compact":  # that is in mid-work
            session.started_with = snapshot(git)
    file.write_bytes(msgspec.json.encode(session))  # before the reply, or a block might go uncounted
    return reply


def _at_stop(session: Session, tree: str, head: str | None, judge: Callable[[], "Judged"]) -> Reply:
    if tree == head == session.blocked:
        return {"systemMessage": f"Charter sent this work back, and it was committed as it was.\n{session.problem}"}
    if tree in (head, session.started_with, session.let_through):
        return {}
    try:
        judged = judge()
    except Exception as error:
        return _not_checked(error)
    reasons = judged.reasons(session.raised)
    if reasons and session.blocks < MAX_BLOCKS:
        session.raised |= judged.holds
        session.problem = judged.summary
        return {"decision": "block", "reason": reasons}
    if reasons:
        return {"systemMessage": f"Charter sent this back {MAX_BLOCKS} times, and now lets go.\n{judged.summary}"}
    return {"systemMessage": f"Charter leaves this to you.\n{judged.summary}"} if judged.summary else {}


def _not_checked(error: Exception) -> Reply:
    why = f"{error.message} {error.hint}" if isinstance(error, CharterError) else f"{type(error).__name__}: {error}"
    return {"systemMessage": f"Charter did not check this work. {why}".strip()}
