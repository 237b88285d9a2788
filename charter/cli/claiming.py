from typing import Annotated

from typer import Argument, Option

import charter
from charter.cli import output
from charter.cli.options import ForAgent, complete_ids
from charter.cli.session import session


def claim(
    packet: Annotated[
        str | None, Argument(metavar="[next | ID]", help="The first ready one by default.", autocompletion=complete_ids)
    ] = None,
    agent: ForAgent = None,
    release: Annotated[bool, Option("--release", help="Give a claim back.")] = False,
) -> None:
    """Claim a packet to work on yourself, and print its request with the prompt.

    Finish with `charter report`. The claim expires after the packet's time limit.
    """
    if release:
        released = charter.release(session.ledger(), packet)
        return output.emit(released) if session.json else output.say(f"Released {released.id}. It is queued again.")
    request = charter.claim(session.ledger(), packet, agent=agent)
    if session.json:
        return output.emit(request)
    output.say(f"Claimed {request.packet} as request {request.id}.\n")
    return output.verbatim(request.prompt)
