"""A commit's account as a signed in-toto statement. A note is an in-toto bundle: one envelope on each line."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from charter.audit.release.accounts import Accountant
from charter.audit.release.breaches import time_of_landing, with_approvals_checked
from charter.audit.release.history import ChangeHistory
from charter.audit.release.report import Account
from charter.events.envelope import timestamp
from charter.events.errors import BadInput, CharterError
from charter.git.commits import read_commits
from charter.git.patches import changed_paths
from charter.git.repository import Git, open_git
from charter.ledger.core import Ledger, synced_position
from charter.rules.ids import packet_named
from charter.signing.approval_rules import read_signers
from charter.signing.checkpoints import configured_key, place_for, write_whole
from charter.signing.envelopes import PAYLOAD_TYPE, SigningKey, is_signed_by
from charter.signing.signatures import AllowedSigners

NAMESPACE = "charter-note"  # what `namespaces=` must allow, in an allowed-signers file that uses it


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
    key = key or configured_key(ledger)
    notary, git = Notary(ledger, SigningKey(key) if key else None), open_git(ledger.location)
    packet = ledger.read(lambda state: packet_named(state, packet_id))
    history = ChangeHistory.read(ledger, git, [packet.id])
    accepted = [each for each in history.changes[packet.id] if each.accepted and each.kind == "work"]
    if not accepted:
        hint = f"`charter receipt {packet.id}` has its evidence so far."
        raise CharterError(f"{packet.id} has no finished change to make a statement about.", hint)
    made = history.made.get(packet.commit or "")
    recorded = made or accepted[-1]
    if not git.has_trees(*recorded.change):
        raise CharterError(f"This repository lacks the trees of {packet.id}.", "Run this where the packet ran.")
    about = Attestation(packet=packet.id, commit=packet.commit if made else None, tree=recorded.change.after)
    parts = {recorded: changed_paths(git, [recorded.change])[recorded.change]}
    account = Accountant(ledger, git, history).account_of_work("exact", about.commit, parts)
    account = _with_approvals_checked(git, account, about.commit, recorded.change.before)
    write_whole([notary.line(about.commit, about.tree, account)], place_for(ledger, output))
    return about


def _with_approvals_checked(git: Git, account: Account, commit: str | None, base_tree: str) -> Account:
    """As an audit that starts at the work's base would check them. Work with no commit has not landed."""
    signers: list[AllowedSigners] = []
    with suppress(BadInput):
        signers = read_signers(git, base_tree)
    found = read_commits(git, [commit]) if commit and git.resolve(commit) else []
    landed_at = time_of_landing(found[0], account) if found else None
    return replace(account, work=with_approvals_checked(account.work, signers, landed_at))


class Subject(Struct, frozen=True):
    name: str
    digest: dict[str, str]


class Predicate(Struct, kw_only=True, frozen=True):
    """What the key `signer` found in a ledger with this head, at the time `ts`."""

    ledger: str
    seq: int
    hash: str
    ts: str
    signer: str | None
    account: Account


class NoteStatement(Struct, kw_only=True, frozen=True):
    type: Literal["https://in-toto.io/Statement/v1"] = field(name="_type", default="https://in-toto.io/Statement/v1")
    subject: tuple[Subject]
    predicate_type: Literal["urn:charter:commit:v1"] = field(name="predicateType", default="urn:charter:commit:v1")
    predicate: Predicate


class Vouched(Struct, frozen=True):
    account: Account
    signer: str
    ts: str


class Untrusted(Struct, frozen=True):
    reason: str


class _Signature(Struct):
    sig: bytes


class _DsseEnvelope(Struct, rename="camel"):
    payload: bytes
    payload_type: str
    signatures: list[_Signature]


class Notary:
    """Makes statements about one ledger, as it is now."""

    def __init__(self, ledger: Ledger, key: SigningKey | None) -> None:
        self._key = key
        self.head = synced_position(ledger)
        self.ledger_id = ledger.ledger_id()
        self.ts = timestamp()

    def line(self, commit: str | None, tree: str, account: Account) -> bytes:
        """An envelope, or with no key the bare statement. Work in place has a tree and no commit."""
        digest = {"gitCommit": commit, "gitTree": tree} if commit else {"gitTree": tree}
        predicate = Predicate(
            ledger=self.ledger_id,
            seq=self.head.seq,
            hash=self.head.hash.decode(),
            ts=self.ts,
            signer=self._key.fingerprint if self._key else None,
            account=account,
        )
        payload = msgspec.json.encode(NoteStatement(subject=(Subject(commit or tree, digest),), predicate=predicate))
        return (msgspec.json.encode(self._key.seal(payload)) if self._key else payload) + b"\n"

    def others_lines(self, note: bytes) -> bytes:
        """All of a note but what this key said of this ledger before."""
        return b"".join(line + b"\n" for line in _lines(note) if not self._is_own(line))

    def _is_own(self, line: bytes) -> bool:
        with suppress(ValueError, msgspec.DecodeError):
            said = _opened(line)[1].predicate
            return self._key is not None and (said.ledger, said.signer) == (self.ledger_id, self._key.fingerprint)
        return False


def read_note(note: bytes, commit: str, signers: Sequence[AllowedSigners]) -> Vouched | Untrusted:
    """The latest statement that knows the commit's work, or else the latest, with the commit's approvals from all."""
    found = [_read_line(line, commit, signers) for line in _lines(note)]
    if trusted := [each for each in found if isinstance(each, Vouched)]:
        best = max(trusted, key=lambda each: (bool(each.account.work), each.ts))
        return replace(best, account=best.account.with_approvals_of(*(each.account for each in trusted)))
    return found[-1] if found else Untrusted("it is empty")


def _read_line(line: bytes, commit: str, signers: Sequence[AllowedSigners]) -> Vouched | Untrusted:
    try:
        envelope, statement = _opened(line)
    except (ValueError, msgspec.DecodeError):
        return Untrusted("it is not a signed statement that this Charter can read")
    key, ts = statement.predicate.signer or "", statement.predicate.ts
    allowing = next((each for each in signers if each.owners(key, NAMESPACE, ts)), None)
    if allowing is None:
        return Untrusted("; ".join(each.why_not(key, NAMESPACE) for each in signers))
    if not any(is_signed_by(allowing.public_key(key) or b"", envelope.payload, e.sig) for e in envelope.signatures):
        return Untrusted("its signature does not match its content")
    if statement.subject[0].digest.get("gitCommit") != commit:
        return Untrusted("it is about another commit")
    return Vouched(statement.predicate.account, allowing.owners(key, NAMESPACE, ts)[0], ts)


def _opened(line: bytes) -> tuple[_DsseEnvelope, NoteStatement]:
    envelope = msgspec.json.decode(line, type=_DsseEnvelope)
    if envelope.payload_type != PAYLOAD_TYPE:
        raise ValueError(envelope.payload_type)
    statement = msgspec.json.decode(envelope.payload, type=NoteStatement)
    if datetime.fromisoformat(statement.predicate.ts).year not in range(1970, 9999):
        raise ValueError(statement.predicate.ts)
    return envelope, statement


def _lines(note: bytes) -> Iterator[bytes]:
    return filter(bytes.strip, note.splitlines())
