"""A long text is kept in a blob, since nothing can be removed from an event."""

import msgspec
from msgspec.structs import replace

from charter.events.work import Work
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState

MAX_INLINE_CHARS = 8000
SHORT_CHARS = 2000


class Texts(msgspec.Struct):
    instruction: str
    notes: str
    description: str


def short_text(ledger: Ledger, text: str) -> tuple[str, str | None]:
    """Text short enough for an event, and a blob with all of it if that is not all."""
    text = ledger.masker.mask_text(text)
    if len(text) <= SHORT_CHARS:
        return text, None
    return text[: SHORT_CHARS - 1] + "…", ledger.put(text)


def shortened(ledger: Ledger, work: Work) -> tuple[Work, str | None]:
    """The work as its event holds it, and the blob with the rest."""
    texts = (work.instruction, work.context.notes, work.expected_output.description)
    if sum(map(len, texts)) <= MAX_INLINE_CHARS:
        return work, None
    masked = [ledger.masker.mask_text(text) for text in texts]
    blob = ledger.log.blobs.put(msgspec.json.encode(Texts(*masked)))
    return _with(work, Texts(*(text[:SHORT_CHARS] for text in masked))), blob


def whole_work(ledger: Ledger, packet: PacketState) -> Work:
    """The packet's work in full, or as far as its event has it if the blob was redacted."""
    path = ledger.log.blobs.find(packet.work_blob) if packet.work_blob else None
    return _with(packet.work, msgspec.json.decode(path.read_bytes(), type=Texts)) if path else packet.work


def _with(work: Work, texts: Texts) -> Work:
    return replace(
        work,
        instruction=texts.instruction,
        context=replace(work.context, notes=texts.notes),
        expected_output=replace(work.expected_output, description=texts.description),
    )
