"""Masking secrets before they are stored: nothing can be taken out of an event."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import fields, replace

from charter.events.chain import without_hashes
from charter.events.envelope import Event, FreeText
from charter.events.errors import BadInput
from charter.events.formats import hints_within
from charter.events.work import Check
from charter.ledger.secret_shapes import has_shape, mask_private_keys, mask_tokens

LINES_AT_ONCE = 100
MIN_SECRET_CHARS = 8  # a shorter value would mask ordinary words and numbers
_SECRET_WORDS = ("SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY")
_SECRET_PARTS = {"KEY", "PASS", "PAT", "AUTH", "COOKIE", "DSN"}
# Placeholders are no secret, and masking them would garble ordinary text for ever.
_STOCK = {"postgres", "postgresql", "password", "development", "production", "localhost", "changeme", "disabled"}
_STOCK |= {"rabbitmq", "keycloak", "required", "optional", "database", "external", "internal"}
_PLACE_ENDINGS = ("_FILE", "_PATH", "_DIR", "_SOCK", "_SOCKET", "_HOME", "_URL", "_NAME", "_TYPE")


def holds_secret(name: str, value: str) -> bool:
    """Whether a variable is to be withheld. A secret that is too short to mask counts too."""
    return _has_secret_name(name) or bool(secrets_in({name: value}))


def _has_secret_name(name: str) -> bool:
    upper = name.upper()
    named = any(word in upper for word in _SECRET_WORDS) or not _SECRET_PARTS.isdisjoint(upper.split("_"))
    return named and not upper.endswith(_PLACE_ENDINGS) and not upper.startswith("GIT_CONFIG_KEY_")


def secrets_in(environment: Mapping[str, str]) -> dict[str, str]:
    """Secret-looking values, each with its variable's name."""
    found: dict[str, str] = {}
    for name, value in environment.items():
        values = re.findall(r"://[^/\s:@]*:([^/\s@]+)@", value) if "@" in value else []
        values = [f":{each}@" if value.count(each) > 1 else each for each in values]  # it is the user's name too
        if _has_secret_name(name):
            values += [value.strip(), *map(str.strip, value.splitlines())]  # streams are masked line by line
        found |= {each: name for each in values if len(each) >= MIN_SECRET_CHARS and each.lower() not in _STOCK}
    return found


class Masker:
    def __init__(self, environments: Iterable[Mapping[str, str]], patterns: Sequence[str] = ()) -> None:
        forms = {}
        for environment in environments:
            for value, name in secrets_in(environment).items():
                raw = os.fsencode(value)
                forms[raw] = forms[msgspec.json.encode(raw.decode(errors="replace"))[1:-1]] = os.fsencode(name)
        self._values = dict(sorted(forms.items(), key=lambda item: -len(item[0])))
        self._patterns = [re.compile(pattern.encode()) for pattern in patterns]

    def mask(self, data: bytes) -> bytes:
        data = mask_private_keys(data)  # first, since a variable's value may have the same header as another key
        for value, name in self._values.items():
            data = data.replace(value, b"[masked:%b]" % name)
        data = mask_tokens(data)
        for pattern in self._patterns:
            data = pattern.sub(lambda match: b"[masked]" if match[0] else b"", data)
        return data

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="replace")).decode(errors="replace")

    def may_change(self, data: bytes) -> bool:
        """A quick test on encoded records. A pattern may not match its text once that is escaped as JSON."""
        if self._patterns:
            return True
        for value in self._values:
            if value in data:
                return True
        return has_shape(data)

    def may_change_lines(self, lines: Sequence[bytes]) -> bool:
        """The same for lines of the log. A few at a time stay in the processor's cache."""
        for start in range(0, len(lines), LINES_AT_ONCE):
            if self.may_change(without_hashes(lines[start : start + LINES_AT_ONCE])):
                return True
        return False

    def refuse_secrets(self, checks: Iterable[Check]) -> None:
        """Masking would change what a command does, and storing it whole would keep the secret for ever."""
        for check in checks:
            if (masked := self.mask_text(check.command)) != check.command:
                hint = "Name its variable instead, as in '$TOKEN'."
                raise BadInput(f"A check's command holds a secret: {masked}", hint)

    def mask_event(self, event: Event) -> Event:
        """A copy in which every field of the type `Text` is masked, at any depth."""
        masked: Event = self._masked(event, is_text=False)
        return masked

    def _masked(self, value: Any, *, is_text: bool) -> Any:
        if isinstance(value, str):
            return self.mask_text(value) if is_text else value
        if isinstance(value, Struct):
            kinds = _which_are_text(type(value)).items()
            return replace(value, **{name: self._masked(getattr(value, name), is_text=kind) for name, kind in kinds})
        if isinstance(value, dict):
            return dict(self._masked(pair, is_text=is_text) for pair in value.items())
        if isinstance(value, tuple):
            return tuple(self._masked(item, is_text=is_text) for item in value)
        return value


@cache
def _which_are_text(record: type[Struct]) -> dict[str, bool]:
    return {field.name: FreeText in hints_within(field.type) for field in fields(record)}
