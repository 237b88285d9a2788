"""One packet's in-toto statement: what a note would say of the commit that Charter made for it."""

from pathlib import Path
from typing import IO

from msgspec import Struct

from charter.audit.release.accounts import Accountant
from charter.audit.release.history import History
from charter.audit.release.report import Account
from charter.events.errors import CharterError
from charter.git.patches import changed_paths
from charter.git.repository import open_git
from charter.ledger.core import Ledger
from charter.rules.ids import packet_named
from charter.signing.checkpoints import configured_key
from charter.signing.files import place_for, write_whole


class Attestation(Struct, kw_only=True, frozen=True):
    """What a statement is about. Work in place has no `commit`."""

    packet: str
    commit: str | None
    tree: str


def attest(
    ledger: Ledger, packet_id: str, output: Path | str | IO[bytes], *, key: Path | str | None = None
) -> Attestation:
    """Write a finished packet's in-toto statement, in a DSSE envelope signed by `key` or else by the configured one.

    With neither, it is the bare statement. Its subject is the packet's commit, or for work in place its tree.
    """
    from charter.audit.release.statements import Notary
    from charter.signing.envelopes import SigningKey

    key = key or configured_key(ledger)
    notary, git = Notary(ledger, SigningKey(key) if key else None), open_git(ledger.location)
    packet = ledger.read(lambda state: packet_named(state, packet_id))
    history = History.read(ledger, git, [packet.id])
    accepted = [each for each in history.changes[packet.id] if each.accepted and each.kind == "work"]
    if not accepted:
        hint = f"`charter receipt {packet.id}` has its evidence so far."
        raise CharterError(f"{packet.id} has no finished change to make a statement about.", hint)
    made = history.made.get(packet.commit or "")
    recorded = made or accepted[-1]
    if not git.has_trees(*recorded.change):
        raise CharterError(f"This repository lacks the trees of {packet.id}.", "Run this where the packet ran.")
    work = Accountant(ledger, git, history).work(recorded, changed_paths(git, [recorded.change])[recorded.change])
    account = Account(status="exact", packets=(packet.id,), work=(work,))
    about = Attestation(packet=packet.id, commit=packet.commit if made else None, tree=recorded.change.after)
    write_whole([notary.line(about.commit, about.tree, account)], place_for(ledger, output))
    return about
