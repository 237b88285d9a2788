"""Checkpoints: the ledger's id, size and head hash, signed, to be kept where the ledger's writers cannot reach.

A receipt has the same form: JSON Lines, then an SSH signature of those lines, as in a signed git tag.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import msgspec
from msgspec import Struct

from charter.events import disk
from charter.events.envelope import timestamp
from charter.events.errors import BadInput, CharterError
from charter.ledger.core import Ledger, synced_position
from charter.signing.signatures import BadEvidence, Signer, check_signature, sign

SIGNATURE_START = b"-----BEGIN SSH SIGNATURE-----\n"
SIGNATURE_END = b"-----END SSH SIGNATURE-----"
MAX_SIGNATURE_BYTES = 64 << 10
MAX_HEADER_BYTES = 4 << 10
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
    head = synced_position(ledger)
    made = Checkpoint(ledger=ledger.ledger_id(), seq=head.seq, hash=head.hash.decode(), ts=timestamp())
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
        ledger.location.require_outside(folder)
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


def place_for(ledger: Ledger, output: Path | str | IO[bytes]) -> Path | IO[bytes]:
    """Where a caller asks for evidence to go."""
    if not isinstance(output, str | Path):
        return output
    ledger.location.require_outside(output)
    return Path(output).expanduser()


def write_signed(lines: Iterable[bytes], key: Path | str | None, namespace: str, output: Path | IO[bytes]) -> None:
    """Write the lines, with their signature if there is a key. Nothing is written unless all went well."""
    require_file_name(output)
    with NamedTemporaryFile() as body:
        body.writelines(lines)
        if key:
            body.write(sign(body, key, namespace).encode())
        body.seek(0)
        write_whole(iter(lambda: body.read(1 << 20), b""), output)


def require_file_name(output: Path | IO[bytes]) -> None:
    if isinstance(output, Path) and (output.is_dir() or not output.parent.is_dir()):
        raise BadInput(f"Cannot write the file {output}.", "Name a file in a folder that exists.")


def write_whole(chunks: Iterable[bytes], output: Path | IO[bytes]) -> None:
    require_file_name(output)
    if not isinstance(output, Path):
        output.writelines(chunks)
    elif output.exists() and not output.is_file():  # a pipe or a device must not be replaced
        with output.open("wb") as device:
            device.writelines(chunks)
    else:
        disk.write_file(output.resolve(), chunks)


@contextmanager
def read_signed(
    path: Path, namespace: str, allowed_signers: Path | None, limit_bytes: int
) -> Iterator[tuple[Iterator[bytes], Signer | None]]:
    """The lines of a file whose signature is good or absent. They come from a copy, so they are what was checked."""
    with NamedTemporaryFile() as body:
        signature = _split(path, body, limit_bytes)
        body.seek(0)
        start = body.readline(MAX_HEADER_BYTES)
        for kind in ("checkpoint", "receipt"):  # or the other one's signature would look forged
            if start.startswith(f'{{"type":"charter.{kind}"'.encode()) and namespace != f"charter-{kind}":
                raise BadInput(
                    f"{path} is not a {namespace.removeprefix('charter-')}, but a {kind}.", f"Give it with --{kind}."
                )
        if signature and signature.partition(SIGNATURE_END)[2].strip():
            raise BadEvidence(str(path), "text follows its signature")
        if allowed_signers and not signature:
            raise BadEvidence(str(path), "it is not signed", "Ask for one made with --sign-with.")
        text = signature.decode(errors="replace")
        stated = re.search(rb'"ts":"([\w:.-]+)"', start)
        signed_at = stated[1].decode() if stated else ""
        signer = check_signature(body, text, namespace, allowed_signers, str(path), signed_at) if signature else None
        body.seek(0)
        yield iter(body), signer


def _split(path: Path, body: IO[bytes], limit_bytes: int) -> bytes:
    """Copy the lines to `body` and return the signature, undoing what mail and editors do to line ends."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    with file:
        left = limit_bytes
        while raw := file.readline(left + 1):
            if (left := left - len(raw)) < 0:
                raise BadInput(f"{path} is larger than the limit of {limit_bytes >> 20:,} MB.", "Check the path.")
            line = raw.removeprefix(BOM_UTF8).rstrip(b"\r\n") + b"\n"
            if line == SIGNATURE_START:
                return line + file.read(MAX_SIGNATURE_BYTES).replace(b"\r\n", b"\n")
            if line.strip():
                body.write(line)
    return b""
