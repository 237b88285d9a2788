"""The tools. A model reads each docstring, and the types are its schema."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

import charter
from charter import CharterError, Ledger
from charter.mcp import replies
from charter.mcp.replies import Reply
from charter.presentation.vocabulary import Complexity, Priority, ReportStatus

MAX_QUEUE_ROWS = 100

Offset = Annotated[int, Field(ge=0, description="The next_offset of a reply that was cut.")]


class Tools:
    def __init__(self, actor: str) -> None:
        self._actor = actor

    def _open(self) -> Ledger:
        """Each call opens the ledger, as each command does, so it sees charter.toml as it is now."""
        return charter.open(actor=self._actor, is_agent=True)

    def _read(self, query: Callable[[Ledger], Reply]) -> Reply:
        """With a team's server away, both an answer and a refusal say how old this host's mirror is."""
        with self._open() as ledger:
            try:
                reply = query(ledger)
            except CharterError as error:
                if old_mirror := charter.ledger_facts(ledger).old_mirror:
                    error.hint = f"{error.hint} {old_mirror}"
                raise
            old_mirror = charter.ledger_facts(ledger).old_mirror
        return {"warning": old_mirror, **reply} if old_mirror else reply

    def queue(self, agent: str = "", limit: Annotated[int, Field(ge=1, le=MAX_QUEUE_ROWS)] = 20) -> Reply:
        """List queued packets, most urgent first. `agent` keeps one role's."""
        return self._read(lambda ledger: replies.queue(charter.queue(ledger, agent=agent or None, limit=limit)))

    def show(self, id: str, offset: Offset = 0) -> Reply:
        """Show a packet (wp-...) with its result, a request (rq-...) with its prompt, or a cut output by its blob."""
        return self._read(lambda ledger: replies.shown(charter.show(ledger, id), offset))

    def read_spec(self, ref: str = "", offset: Offset = 0) -> Reply:
        """Read a spec document, or one section as `id#section`. With no `ref`, list the documents."""
        if not ref:
            return self._read(lambda ledger: replies.piece("documents", "\n".join(charter.spec_names(ledger)), offset))
        return self._read(lambda ledger: replies.spec(charter.read_spec(ledger, ref), offset))

    def sql(self, query: str) -> Reply:
        """Run one read-only DuckDB query over the history, with bounded rows and time. The main views are packets,
        requests, checks, tests, phases, events and specs; `DESCRIBE packets` lists a view's columns."""
        limit = replies.MAX_TEXT_CHARS
        return self._read(lambda ledger: replies.rows(charter.bounded_sql(ledger, query, max_bytes=limit)))

    def add(
        self,
        instruction: str,
        test_command: str = "",
        success_criteria: tuple[str, ...] = (),
        files: tuple[str, ...] = (),
        notes: str = "",
        specs: tuple[str, ...] = (),
        after: Annotated[tuple[str, ...], Field(description="Packets that must be done first.")] = (),
        agent: str = "dev",
        priority: Priority = "P1",
        complexity: Complexity = "medium",
        key: Annotated[str, Field(description="Adding with the same key again adds nothing.")] = "",
    ) -> Reply:
        """Queue a packet, with an instruction that stands alone. A new `test_command` waits for a person's approval."""
        with self._open() as ledger:
            packet_id = charter.add(
                ledger,
                instruction,
                test_command=test_command or None,
                success_criteria=success_criteria,
                context={"files": files, "notes": notes},
                specs=specs,
                after=after,
                agent=agent,
                priority=priority,
                complexity=complexity,
                key=key or None,
            )
            return replies.state(charter.get_packet(ledger, packet_id))

    def claim(self, id: str = "", agent: str = "", release: bool = False) -> Reply:
        """Take a packet, by default the first ready one, and get its request and prompt. `agent` keeps to one role's
        packets. `release` gives a claim back."""
        with self._open() as ledger:
            if release:
                return replies.state(charter.release(ledger, id or None))
            return replies.request(charter.claim(ledger, id or None, agent=agent or None))

    def report(
        self,
        status: ReportStatus,
        message: Annotated[str, Field(description="What you did, or your question, or what stops you.")] = "",
        request: Annotated[str, Field(description="The id from claim. Not needed if Charter started you.")] = "",
        criteria_met: Annotated[dict[str, bool] | None, Field(description="By criterion, word for word.")] = None,
    ) -> Reply:
        """Hand in the outcome of a request. Charter runs the checks. If the reply has a `next_request`, they failed:
        mend the work as its prompt says, and report that request."""
        with self._open() as ledger:
            reported = charter.report(
                ledger, request=request or None, status=status, message=message, criteria_met=criteria_met
            )
        return replies.reported(reported)
