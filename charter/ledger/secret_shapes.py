"""Secrets that can be told by their shape alone: well-known tokens, and private keys."""

import re
import string
from typing import NamedTuple


class Shape(NamedTuple):
    """Every match holds `marker`. Looking for that first is far quicker than compiling and running the pattern."""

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


def has_shape(data: bytes) -> bool:
    """Also true if it may have one. In JSON, an escape that ends in `a` or `e` hides the start of a word."""
    for shape in _possible_in(data):
        if shape.marker in data and (rb"\u00" in data or re.search(shape.pattern, data)):
            return True
    return _KEY_MARKER in data


def _possible_in(data: bytes) -> tuple[Shape, ...]:
    """Most text has no long word, and one pass then rules out most shapes."""
    return TOKENS if _LONG_WORD in data.translate(_WORDS_TO_X) else _WITHOUT_LONG_WORD


def mask_tokens(data: bytes) -> bytes:
    for shape in _possible_in(data):
        if shape.marker in data:
            data = re.sub(shape.pattern, b"[masked:%b]" % shape.name, data)
    return data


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
