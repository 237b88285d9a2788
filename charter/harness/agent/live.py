"""Following an agent's output while it runs."""

import codecs
import time
from collections.abc import Iterator
from contextlib import suppress

from charter.ledger.core import Ledger
from charter.ledger.location import live_folder
from charter.projections.requests import RequestState
from charter.projections.state import State

POLL_SECONDS = 0.1
CHUNK_BYTES = 1 << 16


def output_from(ledger: Ledger, request_id: str, offset: int = 0) -> tuple[bytes, bool]:
    """The next piece of a request's readable output, and whether more may come after an empty one."""

    def query(state: State) -> tuple[RequestState, str | None]:
        request = state.request(request_id)
        owner = state.packet(request.packet).owner
        return request, owner.run if owner else None

    request, run = ledger.read(query)
    live = live_folder(ledger.location, request_id) / "output"
    path = ledger.log.blobs.find(request.exited.output_blob) if request.exited else live
    data = b""
    if path:
        with suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(offset)
            data = file.read(CHUNK_BYTES)
    awaited = not request.exited and request.status in ("planned", "running")
    return data, awaited and run is not None and ledger.log.is_alive(run)


def follow_output(ledger: Ledger, request_id: str) -> Iterator[str]:
    """All of a request's output so far, and then the rest as it comes, until its agent ends."""
    decoder, offset = codecs.getincrementaldecoder("utf-8")(errors="replace"), 0
    while True:
        data, more = output_from(ledger, request_id, offset)
        offset += len(data)
        if data:
            yield decoder.decode(data)
        elif more:
            time.sleep(POLL_SECONDS)
        else:
            return
