"""The words for phases that a user may type."""

from collections.abc import Sequence

from charter.events.packets import Phase
from charter.ledger.inputs import choose
from charter.projections.packets import STATUSES


def phases_named(statuses: Sequence[str]) -> list[Phase]:
    """The phases for each word: a phase, a status or a legacy status, in any case. Commas also separate."""
    names: dict[str, list[Phase]] = {phase.lower(): [phase] for phase in STATUSES}
    for phase, both in STATUSES.items():
        for name in both:
            if name.upper() not in STATUSES:  # so `failed` is the phase, though CANCELLED is `failed` to old readers
                names.setdefault(name, []).append(phase)
    words = [word.replace("-", "_") for status in statuses for word in status.split(",")]
    return [phase for word in words for phase in names[choose(word, names, "--status")]]
