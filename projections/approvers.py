"""Who an approval is from. A signed one belongs to its key, whatever name was at the keyboard."""

from binascii import a2b_base64, b2a_base64
from hashlib import sha256

from charter.events.packets import PacketApproved

_KEY_LENGTH = slice(10, 14)  # in an SSH signature, after "SSHSIG" and the version. The key follows.


def approver(approved: PacketApproved) -> str:
    if not approved.signature:
        return (approved.person and approved.person.email) or approved.actor
    key = f"the key {key_of(approved.signature)}"
    return f"{approved.key_owner}, with {key}" if approved.key_owner else key


def key_of(signature: str) -> str:
    """The fingerprint of the key that a signature names. `verify` checks that this key made it."""
    try:
        data = a2b_base64(signature.split("-----")[2])
    except (IndexError, ValueError):
        return "unknown"
    return fingerprint(data[_KEY_LENGTH.stop :][: int.from_bytes(data[_KEY_LENGTH])])


def fingerprint(public_key: bytes) -> str:
    """As `ssh-keygen -l` prints it."""
    return "SHA256:" + b2a_base64(sha256(public_key).digest(), newline=False).decode().rstrip("=")
