"""The fold from a request's events to its state."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from charter.events import requests as r
from charter.events.envelope import Event


class RequestState(Struct, gc=False):
    """The latest event of each step of an attempt."""

    planned: r.RequestPlanned
    status: r.RequestStatus = "planned"
    workspace: r.WorkspacePrepared | None = None
    started: r.RequestStarted | None = None
    report: r.AgentReport | None = None
    exited: r.RequestExited | None = None
    recorded: r.TreeRecorded | None = None
    checks: tuple[r.CheckRun, ...] = ()  # those that judged `recorded`
    closed: r.RequestClosed | None = None
    review: r.ReviewRecorded | None = None
    messages: tuple[str, ...] = ()  # inbox messages that are already in the log
    originals: tuple[r.CheckRun, ...] = ()  # those that judged `recorded` with the original protected files
    checked_tree: str | None = None  # where `checks` ran, if they were shared with a batch

    @property
    def id(self) -> str:
        return self.planned.request

    @property
    def packet(self) -> str:
        return self.planned.packet


def fold_request(events: Iterable[Event]) -> RequestState:
    planned, *later = events
    assert isinstance(planned, r.RequestPlanned)
    request = RequestState(planned)
    for event in later:
        evolve_request(request, event)
    return request


def evolve_request(request: RequestState, event: Event) -> None:
    # Exact types, most frequent first: `match` on a Struct is several times slower.
    if type(event) is r.CheckRan:
        if event.purpose == "verdict":
            request.checks += (event.check,)
            if event.for_tree:
                request.checked_tree = event.tree
        elif event.purpose == "originals":
            request.originals += (event.check,)
    elif type(event) is r.WorkspacePrepared:
        request.workspace = event
    elif type(event) is r.RequestStarted:
        request.started, request.status = event, "running"
    elif type(event) is r.RequestReported:
        request.report = event.claim
        if event.message:
            request.messages += (event.message,)
    elif type(event) is r.RequestExited:
        request.exited = event
    elif type(event) is r.TreeRecorded:
        request.recorded, request.checks, request.originals, request.checked_tree = event, (), (), None
    elif type(event) is r.RequestClosed:
        request.closed, request.status = event, event.status
    elif type(event) is r.ReviewRecorded:
        request.review = event


def last_runs(runs: Sequence[r.CheckRun]) -> list[r.CheckRun]:
    """The run that counts for each check: one that was retried is followed by its retry."""
    return [run for index, run in enumerate(runs) if index + 1 == len(runs) or not runs[index + 1].retry]
