"""OpenSSH's allowed-signers format: whose key is this? Certificate authorities are not followed."""

import re
from base64 import b64decode
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from charter.events.errors import BadInput
from charter.ledger.inputs import read_text
from charter.projections.approvers import fingerprint

MAX_SIGNERS_BYTES = 4 << 20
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
    def __init__(self, text: str = "", where: str = "") -> None:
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
