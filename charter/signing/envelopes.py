"""DSSE envelopes, as in-toto signs them, made with SSH keys.

`ssh-keygen -Y` wraps what it signs, so in-toto could not verify its signatures. These are of the bytes themselves.
"""

import os
import socket
from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import UnverifiedSignatureError
from securesystemslib.signer import CryptoSigner, Key, Signature, SSlibKey

from charter.events.errors import BadInput
from charter.projections.packets import fingerprint
from charter.signing.signatures import key_file, sized

PAYLOAD_TYPE = "application/vnd.in-toto+json"
MAX_KEY_BYTES = 64 << 10
AGENT_SECONDS = 120  # it may ask a person to confirm

_ED25519 = b"ssh-ed25519"
_ED25519_SIGNATURE_BYTES = 64
_SIGN_REQUEST, _SIGN_RESPONSE = b"\x0d", b"\x0e"  # of the ssh-agent protocol
_KEY_HINT = "Give a private key with no passphrase, or the public half of an Ed25519 key that ssh-agent holds."


class SigningKey:
    def __init__(self, path: Path | str) -> None:
        file = key_file(path)
        with file.open("rb") as opened:
            text = opened.read(MAX_KEY_BYTES).strip()
        try:
            if text.startswith(_ED25519):
                blob = b64decode(text.split()[1])
                self._signer: CryptoSigner | _Agent = _Agent(blob)
            else:
                private: Any = serialization.load_ssh_private_key(text, password=None)
                line = private.public_key().public_bytes(
                    serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
                )
                blob, self._signer = b64decode(line.split()[1]), CryptoSigner(private)
        except (ValueError, TypeError, IndexError, UnsupportedAlgorithm) as error:
            raise BadInput(f"{file} cannot sign an in-toto statement: {str(error).rstrip('.')}.", _KEY_HINT) from None
        self.fingerprint = fingerprint(blob)

    def seal(self, payload: bytes) -> dict[str, Any]:
        envelope = Envelope(payload, PAYLOAD_TYPE, {})
        signature = self._signer.sign(envelope.pae())
        envelope.signatures[signature.keyid] = signature
        return envelope.to_dict()


def is_signed_by(public_key: bytes, payload: bytes, signature: bytes) -> bool:
    """`public_key` is in SSH's own encoding."""
    try:
        key = _in_toto_key(public_key)
        key.verify_signature(Signature(key.keyid, signature.hex()), Envelope(payload, PAYLOAD_TYPE, {}).pae())
    except (UnverifiedSignatureError, ValueError, UnsupportedAlgorithm):
        return False
    return True


def _in_toto_key(blob: bytes) -> Key:
    kind = blob[4:][: int.from_bytes(blob[:4])]
    public: Any = serialization.load_ssh_public_key(kind + b" " + b64encode(blob))
    return SSlibKey.from_crypto(public)


class _Agent:
    """An Ed25519 key that ssh-agent holds. Its signatures need no translating for in-toto."""

    def __init__(self, blob: bytes) -> None:
        self._blob = blob
        self._keyid = _in_toto_key(blob).keyid

    def sign(self, payload: bytes) -> Signature:
        no_flags = bytes(4)
        reply = self._ask(_SIGN_REQUEST + sized(self._blob, payload) + no_flags)
        if not reply.startswith(_SIGN_RESPONSE):
            raise BadInput(f"ssh-agent would not sign with the key {fingerprint(self._blob)}.", "`ssh-add` adds a key.")
        return Signature(self._keyid, reply[-_ED25519_SIGNATURE_BYTES:].hex())

    def _ask(self, request: bytes) -> bytes:
        if not (address := os.environ.get("SSH_AUTH_SOCK")):
            raise BadInput("A public key signs through ssh-agent, and SSH_AUTH_SOCK is not set.", _KEY_HINT)
        try:
            with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
                connection.settimeout(AGENT_SECONDS)
                connection.connect(address)
                connection.sendall(sized(request))
                return replies.read(int.from_bytes(replies.read(4)))
        except OSError as error:
            raise BadInput(f"ssh-agent does not answer at {address}: {error}.", _KEY_HINT) from None
