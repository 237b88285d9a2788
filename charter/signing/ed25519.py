"""Checking the commonest kind of SSH signature without starting ssh-keygen, since an audit may check thousands.

The format is that of OpenSSH's PROTOCOL.sshsig.
"""

from base64 import b64decode
from hashlib import sha512

from charter.projections.approvers import fingerprint

_ARMOUR = "-----BEGIN SSH SIGNATURE-----\n", "\n-----END SSH SIGNATURE-----\n"
_MAGIC = b"SSHSIG"
_VERSION = (1).to_bytes(4)
_KEY = slice(33, 65)  # after the magic, the version, two lengths, the key's type and another length
_SIGNATURE = slice(-64, None)


def good_ed25519_key(payload: bytes, signature: str, namespace: str) -> str | None:
    """The key's fingerprint, if this is a good signature just as ssh-keygen writes one. Ask ssh-keygen of any other."""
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
