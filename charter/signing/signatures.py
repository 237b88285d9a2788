"""SSH signatures, made and checked by `ssh-keygen -Y`, and the statement that a signed approval covers."""

import re
import subprocess
from base64 import b64decode
from datetime import UTC, datetime
from hashlib import sha512
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from charter.events.errors import BadInput, CharterError
from charter.events.ledger import CommitApproved
from charter.events.packets import PacketApproved
from charter.ledger.core import Ledger, synced_position
from charter.ledger.inputs import read_text
from charter.projections.packets import fingerprint

APPROVAL = "charter-approval"  # each kind of statement has a namespace, so that none can pass for another
MAX_SIGNERS_BYTES = 4 << 20

# The layout of a signature is in OpenSSH's PROTOCOL.sshsig.
_ARMOUR = "-----BEGIN SSH SIGNATURE-----\n", "\n-----END SSH SIGNATURE-----\n"
_MAGIC = b"SSHSIG"
_VERSION = (1).to_bytes(4)
_KEY = slice(33, 65)  # after the magic, the version, two lengths, the key's type and another length
_SIGNATURE = slice(-64, None)

Payload = bytes | IO[bytes]
Approval = TypeVar("Approval", PacketApproved, CommitApproved)


class BadEvidence(CharterError):
    """A checkpoint, receipt or approval is altered, or is not signed by someone whom the auditor trusts."""

    code = "bad_evidence"

    def __init__(self, what: str, problem: str, hint: str = "Get it again from whoever made it.") -> None:
        super().__init__(f"{what} cannot be trusted: {problem}.", hint)


class Signer(Struct, frozen=True):
    """The fingerprint of a key whose signature is good, and its owner if an allowed-signers file was given."""

    key: str
    principal: str | None = None


class SignedApproval(Struct, frozen=True):
    """It is of a packet, or else of a commit that no packet made."""

    seq: int
    packet: str | None
    signer: Signer
    commit: str | None = None


class _Statement(Struct, kw_only=True, frozen=True):
    """What an approver signs begins with the head of the log that they saw."""

    ledger: str
    seq: int
    hash: str


class PacketStatement(_Statement, kw_only=True, frozen=True, tag="charter.approval"):
    packet: str
    subject: str
    commands: tuple[str, ...]
    tree: str | None
    reason: str
    base_tree: str | None = None


class CommitStatement(_Statement, kw_only=True, frozen=True, tag="charter.commit_approval"):
    commit: str
    base_tree: str
    tree: str
    reason: str


def signed_approval(ledger: Ledger, approved: Approval, key: Path | str) -> Approval:
    """The same approval with a statement and its signature. Call it outside the lock: it may ask for a passphrase."""
    approved = replace(approved, reason=ledger.masker.mask_text(approved.reason))  # as the log will have it
    head = synced_position(ledger)
    statement = msgspec.json.encode(_statement_of(approved, ledger.ledger_id(), head.seq, head.hash.decode()))
    return replace(approved, statement=statement.decode(), signature=sign(statement, key, APPROVAL))


def check_approval(
    approved: PacketApproved | CommitApproved, ledger_id: str, allowed_signers: Path | None
) -> tuple[PacketStatement | CommitStatement, Signer]:
    """Check that a signed approval says what its signer signed."""
    what, text = f"The approval at seq {approved.seq}", (approved.statement or "").encode()
    try:
        stated = msgspec.json.decode(text, type=PacketStatement | CommitStatement)
    except msgspec.DecodeError:
        raise BadEvidence(what, "it has a signature but no valid statement") from None
    if stated != _statement_of(approved, ledger_id, stated.seq, stated.hash) or stated.seq >= approved.seq:
        raise BadEvidence(what, "its signature is for something else", "Ask the signer what they approved.")
    return stated, check_signature(text, approved.signature or "", APPROVAL, allowed_signers, what, approved.ts)


def _statement_of(approved: PacketApproved | CommitApproved, ledger_id: str, seq: int, head_hash: str) -> _Statement:
    """Each field after the head is the event's field of that name."""
    kind = CommitStatement if isinstance(approved, CommitApproved) else PacketStatement
    head = {"ledger": ledger_id, "seq": seq, "hash": head_hash}
    return msgspec.convert(asdict(approved) | head, kind)


def sign(payload: Payload, key: Path | str, namespace: str) -> str:
    """An armoured signature. `key` is a private key, or the public half of one that ssh-agent holds."""
    path = key_file(key)
    done = _ssh_keygen(payload, "sign", "-n", namespace, "-f", path)
    if done.returncode:
        hint = "Give a private key, or the public half of a key that ssh-agent holds."
        raise BadInput(f"ssh-keygen could not sign with {path}: {_complaint(done)}.", hint)
    return done.stdout.decode()


def check_signature(
    payload: Payload, signature: str, namespace: str, allowed_signers: Path | None, what: str, signed_at: str = ""
) -> Signer:
    """Without `allowed_signers`, this shows that the payload is as some key signed it, but not whose key that is.

    The key must have been valid at `signed_at`, so that retiring it leaves its older evidence good.
    """
    if not allowed_signers and isinstance(payload, bytes) and (key := good_ed25519_key(payload, signature, namespace)):
        return Signer(key)
    with NamedTemporaryFile("w", suffix=".sig", encoding="utf-8") as file:
        file.write(signature)
        file.flush()
        checked = _ssh_keygen(payload, "check-novalidate", "-n", namespace, "-s", file.name)
        if checked.returncode or not (fingerprint := re.search(rb"SHA256:\S+", checked.stdout)):
            raise BadEvidence(what, "its signature does not match its content")
        key = fingerprint[0].decode()
        if allowed_signers is None:
            return Signer(key)
        files: tuple[str | Path, ...] = ("-f", allowed_signers, "-s", file.name, *_verify_time(signed_at))
        done = _ssh_keygen(b"", "find-principals", *files)
        for principal in done.stdout.decode(errors="replace").splitlines():
            if not (done := _ssh_keygen(payload, "verify", "-n", namespace, "-I", principal, *files)).returncode:
                return Signer(key, principal)
    raise BadEvidence(
        what,
        f"it is signed by the key {key}, which {allowed_signers} does not allow ({_complaint(done)})",
        "If you trust that key, add a line `NAME KEY-TYPE KEY` for it to that file.",
    )


def _verify_time(timestamp: str) -> list[str]:
    """In local time, since OpenSSH before 9.1 takes no other. Without a valid time, ssh-keygen uses the present."""
    try:
        return [f"-Overify-time={datetime.fromisoformat(timestamp).astimezone():%Y%m%d%H%M%S}"]
    except (ValueError, OverflowError):
        return []


def signature_limits(allowed_signers: Path | None, *, any_signed: bool) -> list[str]:
    """What good signatures leave unproved."""
    if not allowed_signers:
        return ["Whose keys made the signatures: give --allowed-signers."] if any_signed else []
    if re.search(rb"(?i)valid-(before|after)=", allowed_signers.read_bytes()):
        return ["When each signature was made: a key counts as at its evidence's own time, which is self-declared."]
    return []


def key_file(key: Path | str) -> Path:
    path = Path(key).expanduser()
    if not path.is_file():
        raise BadInput(f"There is no SSH key at {path}.", "`ssh-keygen -t ed25519` makes one.")
    return path


def signers_file(path: Path | str | None) -> Path | None:
    if path is not None and not Path(path).expanduser().is_file():
        raise BadInput(f"There is no allowed-signers file at {path}.", "It has a line `NAME KEY-TYPE KEY` for a key.")
    return None if path is None else Path(path).expanduser()


def _ssh_keygen(payload: Payload, *args: str | Path) -> subprocess.CompletedProcess[bytes]:
    command = ["ssh-keygen", "-Y", *args]
    try:
        if isinstance(payload, bytes):
            return subprocess.run(command, input=payload, capture_output=True, check=False)
        payload.flush()
        with open(payload.name, "rb") as file:
            return subprocess.run(command, stdin=file, capture_output=True, check=False)
    except FileNotFoundError:
        message = "Signatures need ssh-keygen, which is not on PATH."
        raise CharterError(message, "Install OpenSSH 8.2 or later.", code="missing_program") from None


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = done.stderr.decode(errors="replace").splitlines()
    return "; ".join(line.strip(" .") for line in lines[-3:] if line.strip() and not line.startswith("Signing data"))


_LINE = re.compile(
    r'(?P<owners>"[^"]*"|\S+)\s+(?:(?P<options>(?:[^\s"]|"[^"]*")+)\s+)??(?:ssh|ecdsa|sk)-\S+\s+(?P<key>AAAA\S+)'
)
_OPTION = re.compile(r'([\w-]+)(?:="([^"]*)")?')
_TIME_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


class AllowedKey(Struct, kw_only=True, frozen=True):
    owners: tuple[str, ...]
    blob: bytes  # the public key, in SSH's own encoding
    namespaces: str = "*"
    valid_after: datetime | None = None
    valid_before: datetime | None = None

    def allows(self, namespace: str, signed_at: str) -> bool:
        moment = datetime.fromisoformat(signed_at).astimezone(UTC).replace(microsecond=0)
        is_valid = (self.valid_after or moment) <= moment <= (self.valid_before or moment)
        return is_valid and matches(namespace, self.namespaces)


class AllowedSigners:
    """A file in OpenSSH's allowed-signers format: whose key is this? Certificate authorities are not followed."""

    def __init__(self, text: str = "", where: str = "") -> None:
        self._where = where
        self._keys: dict[str, list[AllowedKey]] = {}
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            try:
                key = _key_in(line) if line and not line.startswith("#") else None
            except ValueError as error:
                raise BadInput(f"{where}, line {number}: {error}.", "A line is `NAME KEY-TYPE KEY`.") from None
            if key:
                self._keys.setdefault(fingerprint(key.blob), []).append(key)

    @classmethod
    def read(cls, path: Path) -> "AllowedSigners":
        return cls(read_text(path, MAX_SIGNERS_BYTES), str(path))

    def owners(self, key: str, namespace: str, signed_at: str) -> list[str]:
        """All the names of the key with this fingerprint, if it was allowed to sign that then."""
        entries = self._keys.get(key, [])
        if not any(each.allows(namespace, signed_at) for each in entries):
            return []
        return list(dict.fromkeys(owner for each in entries for owner in each.owners))

    def lacks_namespace(self, key: str, namespace: str) -> bool:
        """Whether the key is listed, but only for other uses."""
        return key in self._keys and not any(matches(namespace, each.namespaces) for each in self._keys[key])

    def why_not(self, key: str, namespace: str) -> str:
        """For a key that `owners` does not name."""
        if key not in self._keys:
            return f"{self._where} does not allow the key {key}"
        listed = f"{self._where} lists the key of {','.join(self._keys[key][0].owners)}"
        if self.lacks_namespace(key, namespace):
            return f"{listed} without the namespace {namespace}"
        return f"{listed} as not valid at that time"

    def people(self, namespace: str) -> list[str]:
        """The first name of each key that may sign in this namespace."""
        keys = (each for entries in self._keys.values() for each in entries if matches(namespace, each.namespaces))
        return list(dict.fromkeys(each.owners[0] for each in keys if each.owners))

    def public_key(self, key: str) -> bytes | None:
        return self._keys[key][0].blob if key in self._keys else None


def matches(name: str, patterns: str) -> bool:
    """OpenSSH's lists of patterns: commas separate, `*` and `?` are wildcards, and `!` excludes."""

    def fits(pattern: str) -> bool:
        return re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), name) is not None

    listed = patterns.split(",")
    return any(map(fits, listed)) and not any(fits(each[1:]) for each in listed if each.startswith("!"))


def _key_in(line: str) -> AllowedKey | None:
    if not (found := _LINE.match(line)):
        raise ValueError("it does not give a name and then a public key")
    options = {name.lower(): value for name, value in _OPTION.findall(found["options"] or "")}
    if unknown := options.keys() - {"cert-authority", "namespaces", "valid-after", "valid-before"}:
        raise ValueError(f"there is no option {min(unknown)}")
    if "cert-authority" in options:
        return None
    after, before = _moment(options.get("valid-after")), _moment(options.get("valid-before"))
    if after and before and before <= after:
        raise ValueError("its valid-before is not later than its valid-after")
    return AllowedKey(
        owners=tuple(name for name in found["owners"].strip('"').split(",") if not name.startswith("!")),
        blob=b64decode(found["key"], validate=True),
        namespaces=options.get("namespaces", "*"),
        valid_after=after,
        valid_before=before,
    )


def _moment(text: str | None) -> datetime | None:
    """It is in local time, unless it ends in Z or UTC."""
    if text is None:
        return None
    digits = text.upper().removesuffix("Z").removesuffix("UTC")
    if len(digits) not in _TIME_FORMATS:
        raise ValueError(f"{text!r} is not a time such as 20260301 or 202603011430Z")
    moment = datetime.strptime(digits, _TIME_FORMATS[len(digits)])
    return moment.astimezone(UTC) if digits == text else moment.replace(tzinfo=UTC)


def good_ed25519_key(payload: bytes, signature: str, namespace: str) -> str | None:
    """The key's fingerprint, if this is a good signature just as ssh-keygen writes one.

    An audit may have thousands, so the commonest kind needs no process. Ask ssh-keygen of any other.
    """
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    start, end = _ARMOUR
    if not (signature.startswith(start) and signature.endswith(end)):
        return None
    try:
        data = b64decode(signature[len(start) : -len(end)].replace("\n", ""), validate=True)
        public_key, scope = sized(b"ssh-ed25519", data[_KEY]), sized(namespace.encode(), b"", b"sha512")
        if data != _MAGIC + _VERSION + sized(public_key) + scope + sized(sized(b"ssh-ed25519", data[_SIGNATURE])):
            return None
        signed = _MAGIC + scope + sized(sha512(payload).digest())
        Ed25519PublicKey.from_public_bytes(data[_KEY]).verify(data[_SIGNATURE], signed)
    except (ValueError, InvalidSignature):
        return None
    return fingerprint(public_key)


def sized(*strings: bytes) -> bytes:
    """As SSH encodes strings: each after its length."""
    return b"".join(len(each).to_bytes(4) + each for each in strings)
