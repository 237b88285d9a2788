"""Where a shared ledger is: a libpq URL, with `ledger=NAME` to choose among several in one database."""

import re
from urllib.parse import unquote

import psycopg
from msgspec import Struct
from psycopg.conninfo import conninfo_to_dict

from charter.events.errors import BadInput

_URL = re.compile(r"(postgres(?:ql)?)://(?:([^:@/?]*)(?::([^@/]*))?@)?([^?]*)(?:\?(.*))?", re.IGNORECASE)
_NAME = re.compile(r"[a-z0-9_-]{1,48}")
_OTHER_SECRETS = {"sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"}


class Address(Struct, frozen=True):
    url: str  # without the password, so it is safe to store and to print
    schema: str
    options: dict[str, str]  # for libpq

    def __repr__(self) -> str:
        return f"Address({self.url!r})"

    @property
    def password(self) -> str | None:
        return self.options.get("password")


def parse_address(text: str) -> Address:
    """No message repeats `text`: in a URL that is wrong, the password could be anywhere."""
    if not (found := _URL.fullmatch(text.strip())) or not found[0].isprintable():
        raise _bad("It must start with postgresql:// and be one line.")
    scheme, user, password, place, query = found.groups()
    if "@" in place or ("/" not in place and "@" in (query or "")):  # libpq would take a password for a host's name
        raise _bad("It has an @ that does not end the user's name or password.")
    pairs = [(unquote(pair.partition("=")[0]), pair) for pair in (query or "").split("&") if pair]
    if secrets := _OTHER_SECRETS.intersection(key for key, _ in pairs):
        raise BadInput(
            f"The URL may not hold {min(secrets)}.", "Put it in a libpq service file, and use ?service=NAME."
        )

    def spelled(login: str, without: str) -> str:
        kept = "&".join(pair for key, pair in pairs if key != without)
        return f"{scheme.lower()}://{login and login + '@'}{place}{kept and '?' + kept}"

    try:
        parsed = conninfo_to_dict(spelled(f"{user}:{password}" if password else user or "", without="ledger"))
    except (psycopg.Error, UnicodeError):
        raise _bad("libpq does not accept it. Check the names of its parameters.") from None
    options = {key: str(value) for key, value in parsed.items()}
    if not re.fullmatch(r"[\d,]*", options.get("port", "")):
        raise _bad("Its port is not a number.")
    name = unquote(dict(pairs).get("ledger", "").partition("=")[2]).lower()
    if "ledger" in dict(pairs) and not _NAME.fullmatch(name):
        raise BadInput("A ledger's name is 1 to 48 letters, digits, `-` and `_`.", "As in postgresql://db/x?ledger=web")
    return Address(spelled(user or "", without="password"), f"charter_{name}" if name else "charter", options)


def _bad(problem: str) -> BadInput:
    hint = "Write postgresql://USER@HOST:PORT/DATABASE. In a password, percent-encode @ / ? & and %."
    return BadInput(f"That is not a PostgreSQL URL. {problem}", hint)
