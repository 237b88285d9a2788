"""A blob as text, for the agent or person who was shown only its start and its end."""

import re
from itertools import islice

from msgspec import Struct

from charter.events.errors import CharterError
from charter.ledger.core import Ledger

_PREFIX = "[0-9a-f]{12,64}"


class StoredText(Struct):
    blob: str
    text: str


def stored_text(ledger: Ledger, prefix: str) -> StoredText | None:
    """None unless exactly one blob's name starts so."""
    prefix = prefix.strip().lower()
    names = list(islice(ledger.log.blobs.names(prefix), 2)) if re.fullmatch(_PREFIX, prefix) else []
    if len(names) != 1:
        return None
    if names[0] in ledger.read(lambda state: state.ledger().hidden_tests):
        raise CharterError("These are hidden tests.", "They are shown once they land with the work.", code="hidden")
    return StoredText(names[0], ledger.text(names[0]))
