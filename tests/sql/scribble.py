"""Random logs with every event type, in orders that the harness would not write, and with awkward text."""

import random
from functools import cache
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

from msgspec import Struct

from charter.events import packets as p
from charter.events import requests as r
from charter.events import specs as s
from charter.events.catalog import EVENT_TYPES
from charter.events.envelope import Event, RequestEvent
from charter.events.ledger import LedgerCreated, LedgerUpgraded
from charter.projections.fold import Fold
from charter.rules.lifecycle import FIRST_PHASES, TRANSITIONS

hints_of = cache(get_type_hints)
TEXTS = ("a", " A. ", "b", 'it\'s "so"', "two\nlines\u2028", "nul\0", "é 日本 😀", "=1+1", "back\\slash")
KINDS = [kind for kind in EVENT_TYPES.values() if kind not in (LedgerCreated, LedgerUpgraded)]
OFTEN = [p.PhaseChanged] * 10 + [r.CheckRan] * 5 + [s.SpecSynced, s.SpecRenamed, p.ResultRecorded, p.PacketApproved]


def scribble(ledger, seed, events):
    writer = Scribbler(random.Random(seed))
    while events > 0:
        command = [writer.event() for _ in range(writer.rng.randint(1, 8))]
        ledger.transact(lambda _, command=command: command)
        events -= len(command)


class Scribbler:
    def __init__(self, rng):
        self.rng, self.state = rng, Fold()

    def event(self):
        while True:
            kind = self.rng.choice(KINDS + OFTEN)
            try:
                event = self.struct(kind, self.references(kind))
            except IndexError:  # there is nothing yet for it to refer to
                continue
            self.state.apply(event)
            return event

    def references(self, kind):
        choice, state, fields = self.rng.choice, self.state, kind.__struct_fields__
        if kind is p.PacketCreated:
            return {"packet": f"wp-{self.rng.getrandbits(32):08x}", "phase": choice(sorted(FIRST_PHASES))}
        if kind is r.RequestPlanned:
            return {"packet": choice(list(state.packets)), "request": f"rq-{self.rng.getrandbits(32):08x}"}
        if issubclass(kind, RequestEvent) or kind in (p.ResultRecorded, p.PacketRechecked):
            request = choice(list(state.requests.values())[-3:])
            return {"packet": request.packet, "request": request.id}
        if kind is p.PhaseChanged:
            packet = choice(list(state.packets.values())[-4:])
            onward = ["ACCEPTED", "EXECUTING", "VERIFYING", "DONE"] * 3
            moves = sorted(TRANSITIONS[packet.phase]) + [each for each in onward if each in TRANSITIONS[packet.phase]]
            return {"packet": packet.id, "request": packet.request, "phase": choice(moves)}
        found = {"packet": choice(list(state.packets))} if "packet" in fields else {}
        if kind is s.SpecRenamed:
            found["old_spec"] = choice(list(state.specs()))
        if "spec" in fields:
            found["spec"] = choice("wxyz" if kind in (s.SpecSynced, s.SpecRenamed) else list(state.specs()))
        return found

    def struct(self, kind, given):
        hints = hints_of(kind)
        own = [
            name
            for name in kind.__struct_fields__
            if not issubclass(kind, Event) or name not in Event.__struct_fields__
        ]
        return kind(**{name: given[name] if name in given else self.value(name, hints[name]) for name in own})

    def value(self, name, hint):
        rng, origin, args = self.rng, get_origin(hint), get_args(hint)
        if origin in (Union, UnionType):
            return self.value(name, rng.choice(args))
        if hint is NoneType:
            return None
        if origin is Literal:
            return rng.choice(args)
        if name == "after":
            return tuple(rng.sample(list(self.state.packets), min(rng.randrange(3), len(self.state.packets))))
        if origin is tuple:
            return tuple(self.value(name, args[0]) for _ in range(rng.randrange(3)))
        if origin is dict:
            return {key: self.value(name, args[1]) for key in rng.sample(TEXTS, 4)}
        if issubclass(hint, Struct):
            return self.struct(hint, {})
        if name.endswith("_blob"):
            return rng.randbytes(32).hex()
        if name.endswith("_at"):
            return f"2020-01-{rng.randint(10, 28)}T10:00:00.000000Z"
        return rng.choice({str: TEXTS, int: (0, 0, 1, 2**40), float: (0.1, 2.5), bool: (True, False)}[hint])
