"""Checkpoints: the ledger's id, size and head hash, signed, to be kept where the ledger's writers cannot reach."""

from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from charter.events import disk
from charter.events.envelope import timestamp
from charter.events.errors import BadInput, CharterError
from charter.ledger.core import Ledger
from charter.ledger.synced import synced_position
from charter.signing.files import place_for, read_signed, write_signed
from charter.signing.signatures import Signer

NAMESPACE = "charter-checkpoint"
SUFFIX = ".checkpoint"
MAX_CHECKPOINT_BYTES = 1 << 20


class Checkpoint(Struct, kw_only=True, frozen=True, tag="charter.checkpoint"):
    """At `ts` the ledger had `seq` events, and the last had this `hash`."""

    ledger: str
    seq: int
    hash: str
    ts: str


def checkpoint(ledger: Ledger, output: Path | str | IO[bytes], *, key: Path | str | None = None) -> Checkpoint:
    """Write a checkpoint to a file, a stream or a folder. It is signed by `key`, or else by the configured one."""
    head, ledger_id = synced_position(ledger), ledger.read(lambda state: state.ledger().id)
    made = Checkpoint(ledger=ledger_id, seq=head.seq, hash=head.hash.decode(), ts=timestamp())
    target = place_for(ledger, output)
    if isinstance(target, Path) and target.is_dir():
        target /= file_name(made)
    write_signed([msgspec.json.encode(made) + b"\n"], key or configured_key(ledger), NAMESPACE, target)
    return made


def leave_checkpoint(ledger: Ledger) -> Path | None:
    """Leave a signed checkpoint in the configured folder, and return its path. Without a key and a folder, None."""
    if not configured_key(ledger) or not (folder := configured_folder(ledger)):
        return None
    try:
        place_for(ledger, folder)  # refuses a folder inside the ledger, before it is made
        disk.make_directory(folder)
        return folder / file_name(checkpoint(ledger, folder))
    except (BadInput, OSError) as error:
        raise CharterError(
            f"The work is recorded, but no checkpoint was left in {folder}. {error}",
            "Mend [checkpoints] in charter.toml, then run `charter checkpoint --output FOLDER`.",
            code="checkpoint_failed",
        ) from error


def read_checkpoint(path: Path, allowed_signers: Path | None) -> tuple[Checkpoint, Signer | None]:
    with read_signed(path, NAMESPACE, allowed_signers, MAX_CHECKPOINT_BYTES) as (lines, signer):
        try:
            return msgspec.json.decode(b"".join(lines), type=Checkpoint), signer
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BadInput(f"{path} is not a checkpoint: {error}.", "`charter checkpoint` writes one.") from None


def file_name(made: Checkpoint) -> str:
    """The hash is in the name, so that a rewritten log cannot replace the checkpoint that gives it away."""
    return f"{made.ledger}-{made.seq:012d}-{made.hash[:16]}{SUFFIX}"


def configured_key(ledger: Ledger) -> Path | None:
    return _from_root(ledger, ledger.config.checkpoints.key)


def configured_folder(ledger: Ledger) -> Path | None:
    return _from_root(ledger, ledger.config.checkpoints.folder)


def _from_root(ledger: Ledger, setting: str | None) -> Path | None:
    return ledger.root / Path(setting).expanduser() if setting else None
