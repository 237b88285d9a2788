"""Masking secrets before they are stored: nothing can be taken out of an event.

A secret is the value of a variable that looks like one, in the environment or a `.env` file, or is told by its shape.
"""

import io
import os
import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import fields, replace

from charter.events.envelope import Event, FreeText
from charter.events.errors import BadInput
from charter.events.work import Check


class Masker:
    """It knows the values of secret variables, secrets of a well-known shape, and the project's own patterns."""

    def __init__(self, environments: Iterable[Mapping[str, str]], patterns: Sequence[str] = ()) -> None:
        names = {}  # of each value, as it is and as JSON spells it
        for environment in environments:
            for name, value in environment.items():
                for raw in map(os.fsencode, _secrets_of(name, value)):
                    names[raw] = names[msgspec.json.encode(raw.decode(errors="replace"))[1:-1]] = os.fsencode(name)
        self._values = dict(sorted(names.items(), key=lambda item: -len(item[0])))
        self._patterns = [re.compile(pattern.encode()) for pattern in patterns]

    def mask(self, data: bytes) -> bytes:
        data = mask_private_keys(data)  # first, since a variable's value may have the same header as another key
        for value, name in self._values.items():
            data = data.replace(value, b"[masked:%b]" % name)
        for shape in _possible_in(data):
            data = re.sub(shape.pattern, b"[masked:%b]" % shape.name, data)
        for pattern in self._patterns:
            data = pattern.sub(lambda match: b"[masked]" if match[0] else b"", data)
        return data

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="replace")).decode(errors="replace")

    def secrets_in(self, data: bytes) -> list[tuple[int, bytes]]:
        """What `mask` would hide, in order, each with its line's number from 1. Of a private key, the first line.

        Since a person is asked about these, what is masked only to be safe is left out: a variable's value that is
        part of a longer word or that reads as a setting, and the keys that AWS prints in its documentation.
        """
        patterns: list[bytes | re.Pattern[bytes]] = [shape.pattern for shape in _possible_in(data)]
        patterns += self._patterns
        patterns += [_as_word(value) for value, name in self._values.items() if value in data and _is_sure(name, value)]
        spans = [match.span() for pattern in patterns for match in re.finditer(pattern, data) if match[0]]
        for key in re.finditer(_KEY, data) if _KEY_MARKER in data else ():
            lines = re.compile(rb"%b|(%b)" % (_ESCAPE, _LONG_LINE)).finditer(data, *key.span())
            spans += [line.span() for line in lines if line[1]][:1]
        found, number, reached, counted = [], 1, 0, 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if end > reached and not re.fullmatch(rb"A[KS]IA\w+EXAMPLE", data[start:end]):
                number += data.count(b"\n", counted, start)
                found.append((number, data[start:end]))
                counted, reached = start, end
        return found

    def may_change(self, data: bytes) -> bool:
        """A quick test on encoded records. A pattern may not match its text once that is escaped as JSON."""
        return bool(self._patterns) or any(value in data for value in self._values) or _has_shape(data)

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
    return {field.name: _holds_text(field.type) for field in fields(record)}


def _holds_text(hint: Any) -> bool:
    return hint is FreeText or any(map(_holds_text, get_args(hint)))


MIN_SECRET_CHARS = 8  # a shorter value would mask ordinary words and numbers
_SECRET_NAME = re.compile(
    r"SECRET|TOKEN|PASS(WORD|WD|PHRASE|CODE)|CREDENTIAL|AUTHORIZATION|MNEMONIC|(API|ACCESS|PRIVATE|MASTER|SIGNING)KEY"
    r"|(^|_)(KEYS?|(DB|PG|SSH)?PASS|PAT|PW|AUTH|COOKIE|DSN|CREDS|JWT|BEARER|SALT|PEPPER)(_|$)|_PWD(_|$)|(DB|SQL)PWD"
)
_PLACE_ENDINGS = ("_FILE", "_PATH", "_DIR", "_SOCK", "_SOCKET", "_HOME", "_URL", "_NAME", "_TYPE")
# Whatever the variable is called: a URL's password or token, and a parameter of a URL or of a connection string.
_INSIDE_A_VALUE = re.compile(
    r"://[^/\s:@]*:([^/\s@]+)@|://([\w-]{20,})@"
    r"|(?i:(?:^|[?&;\s])(?:[\w.-]*(?:password|secret|token|signature|api_?key|accesskey)|pwd|sig)|[?&]key)=([^&;\s]+)"
)
_WEBHOOK = re.compile(r"https?://(?!localhost|127\.0\.0\.1)[^/]+/.")  # whoever has the address may post to it
# Placeholders are no secret, and masking them would garble ordinary text for ever.
_STOCK = {"postgres", "postgresql", "password", "development", "production", "localhost", "changeme", "disabled"}
_STOCK |= {"rabbitmq", "keycloak", "required", "optional", "database", "external", "internal"}
_REFERENCE = re.compile(r"\$\{\w+\}")


def holds_secret(name: str, value: str) -> bool:
    """Whether a variable is to be withheld. A secret that is too short to mask counts too."""
    return _has_secret_name(name) or bool(_secrets_of(name, value))


def _has_secret_name(name: str) -> bool:
    upper = name.upper()
    is_other = upper.endswith(_PLACE_ENDINGS) or upper.startswith("GIT_CONFIG_KEY_")
    return not is_other and bool(_SECRET_NAME.search(upper))


def _secrets_of(name: str, value: str) -> list[str]:
    if name.endswith("PWD") and value.startswith("/") and os.path.isdir(value):  # a shell's working directory
        return []
    found = ["".join(groups) for groups in _INSIDE_A_VALUE.findall(value)] if "@" in value or "=" in value else []
    # A password that is the user's or the database's name too is masked only where it stands as a password.
    found = [f":{each}@" if f":{each}@" in value and value.count(each) > 1 else each for each in found]
    if _has_secret_name(name) or ("HOOK" in name.upper() and _WEBHOOK.match(value)):
        found += [value.strip(), *map(str.strip, value.splitlines())]  # streams are masked line by line
    long_enough = (each for each in found if len(each) >= MIN_SECRET_CHARS)
    return [each for each in long_enough if each.lower() not in _STOCK and not _REFERENCE.fullmatch(each)]


def _is_sure(name: bytes, value: bytes) -> bool:
    """Not so for AUTH_PROVIDER=credentials or TOKEN_TTL=86400000, nor for the header line of a key."""
    is_plain = re.fullmatch(
        rb"[A-Za-z][a-z]{0,15}(?:[_. /-][A-Za-z][a-z]{0,15}){0,3}|\d{1,12}|https?://[^/@]+/?", value
    )
    is_named_outright = re.search(rb"PASS|PWD|SECRET|(TOKEN|API_?KEY)$", name.upper())
    return not value.startswith(b"-----") and bool(is_named_outright or not is_plain)


def _as_word(value: bytes) -> bytes:
    """After an escape such as `\\n` a word starts too."""
    start = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))" if value[:1].isalnum() else b""
    return start + re.escape(value) + (rb"(?![A-Za-z0-9])" if value[-1:].isalnum() else b"")


MAX_DEPTH = 2  # as in packages/api/.env. Every command that writes pays for this search.
MAX_FILE_BYTES = 1 << 20
_TEMPLATES = {"example", "sample", "template", "dist"}  # their values are placeholders


def env_files_in(root: Path) -> Iterator[dict[str, str]]:
    """The variables of each of a checkout's `.env` files, which agents and checks read and may print.

    One that cannot be read has none that a command of this user could print.
    """
    for path in _paths(str(root), MAX_DEPTH):
        with suppress(OSError), open(path, "rb") as file:
            yield variables_in(file.read(MAX_FILE_BYTES).decode("utf-8-sig", errors="surrogateescape"))


def variables_in(text: str) -> dict[str, str]:
    from dotenv.parser import parse_stream  # `dotenv_values` would log a warning for each line that it cannot read

    return {line.key: line.value for line in parse_stream(io.StringIO(text)) if line.key and line.value}


def _paths(folder: str, depth: int) -> Iterator[str]:
    """Plain files only: a `.env` may also be a virtual environment, or a pipe from a password manager."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == ".env" or entry.name.startswith(".env."):
                if entry.is_file() and _TEMPLATES.isdisjoint(entry.name.split(".")):
                    yield entry.path
            elif depth and entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "node_modules")):
                yield from _paths(entry.path, depth - 1)


class Shape(NamedTuple):
    """A well-known token. Every match holds `marker`, and looking for that is far quicker than running the pattern."""

    name: bytes
    marker: bytes
    pattern: bytes
    has_long_word: bool = True  # every match has LONG_WORD_BYTES letters, digits, _ or - in a row


# A pattern is quickest if it starts with plain text. After a vowel, "sk" ends a word such as "task".
TOKENS = (
    Shape(b"aws_key", b"AKIA", rb"AKIA[A-Z0-9]{16}\b"),
    Shape(b"aws_key", b"ASIA", rb"ASIA[A-Z0-9]{16}\b"),
    Shape(b"google_key", b"AIza", rb"AIza[\w-]{35}(?![\w-])"),
    Shape(b"google_token", b"ya29.", rb"ya29\.[\w.-]{40,}", has_long_word=False),
    Shape(b"azure_key", b"AccountKey=", rb"(?<=AccountKey=)[A-Za-z0-9+/]{86}==", has_long_word=False),
    *(Shape(b"github_token", b"gh%c_" % kind, rb"gh%c_[A-Za-z0-9]{36,}" % kind) for kind in b"pousr"),
    Shape(b"github_token", b"github_pat_", rb"github_pat_\w{60,}"),
    Shape(b"gitlab_token", b"glpat-", rb"glpat-[\w-]{20,}(?:\.\w+)*"),
    Shape(b"anthropic_key", b"sk-ant-", rb"sk-ant-[a-z]+\d\d-[\w-]{32,}"),
    Shape(b"openai_key", b"T3BlbkFJ", rb"sk-[\w-]{20,200}T3BlbkFJ[\w-]{20,}"),
    Shape(b"openai_key", b"sk-proj-", rb"sk-proj-(?<![aeiu].{8})[\w-]{40,}"),
    Shape(b"slack_token", b"xox", rb"xox[abpr]-\d{8,}-[A-Za-z0-9-]{16,}"),
    Shape(b"slack_webhook", b"hooks.slack.com/", rb"(?<=hooks\.slack\.com/services/)T\w+/B\w+/\w{20,}"),
    Shape(b"discord_webhook", b"/api/webhooks/", rb"(?<=/api/webhooks/)\d{17,20}/[\w-]{60,}"),
    Shape(b"stripe_key", b"k_live_", rb"[sr]k_live_(?<![aeiou].{8})[A-Za-z0-9]{24,}"),
    Shape(b"npm_token", b"npm_", rb"npm_[A-Za-z0-9]{36}\b"),
    Shape(b"pypi_token", b"pypi-AgE", rb"pypi-AgE[\w-]{50,}"),
)

LONG_WORD_BYTES = 20
_LONG_WORD = b"x" * LONG_WORD_BYTES
_IN_WORDS = f"{string.ascii_letters}{string.digits}_-".encode()
_WORDS_TO_X = bytes.maketrans(_IN_WORDS, b"x" * len(_IN_WORDS))
_WITHOUT_LONG_WORD = tuple(shape for shape in TOKENS if not shape.has_long_word)

MAX_KEY_BYTES = 1 << 14
_KEY_MARKER = b"PRIVATE KEY"
_MASKED_LINE = b"[masked:private_key]"
_BEGIN = rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_GAP = rb"(?s:(?!-----END).){0,120}"  # between two lines of a key: line numbers, quotes, a diff's marks, headers
_LONG_LINE = rb"[A-Za-z0-9/][A-Za-z0-9+/]{39,}+=*+"  # a + before it may be a diff's
_KEY_SO_FAR = rb"%b(?:%b?%b)*+" % (_BEGIN, _GAP, _LONG_LINE)
_ESCAPE = rb"\\++(?:u[0-9a-fA-F]{4}|.)"
_BREAK = rb"(?:[\r\n]|\\++[nr])++[ \t+-]*+"
_KEY = rb"(%b)(?:(%b)[A-Za-z0-9/][A-Za-z0-9+/]*+=*+(?=[\r\n\\]|\Z))?" % (_KEY_SO_FAR, _BREAK)


def _has_shape(data: bytes) -> bool:
    """Also true if it may have one. In JSON, an escape that ends in `a` or `e` hides the start of a word."""
    return _KEY_MARKER in data or any(rb"\u00" in data or re.search(each.pattern, data) for each in _possible_in(data))


def _possible_in(data: bytes) -> list[Shape]:
    """Most text has no long word, and one pass then rules out most shapes."""
    shapes = TOKENS if _LONG_WORD in data.translate(_WORDS_TO_X) else _WITHOUT_LONG_WORD
    return [shape for shape in shapes if shape.marker in data]


def mask_private_keys(data: bytes) -> bytes:
    """Each line is masked by itself, so that a diff keeps its line numbers and JSON its escapes."""
    return re.sub(_KEY, _masked_key, data) if _KEY_MARKER in data else data


def unfinished_key(lines: bytes) -> bytes:
    """The private key at the end of these lines, if the next lines may go on with it."""
    end = lines[-MAX_KEY_BYTES:]
    found = _KEY_MARKER in end and end.endswith(b"\n") and re.search(_KEY_SO_FAR + _GAP + rb"\Z", end)
    return found[0] if found else b""


def _masked_key(key: re.Match[bytes]) -> bytes:
    long_lines, before_last_line = key.groups()
    masked = re.sub(rb"(%b)|%b" % (_ESCAPE, _LONG_LINE), lambda piece: piece[1] or _MASKED_LINE, long_lines)
    if masked == long_lines:  # the header alone, as in code that reads keys
        return key[0]
    return masked + before_last_line + _MASKED_LINE if before_last_line else masked
