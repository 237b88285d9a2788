"""Where the token for a forge comes from, and keeping it from all that a run starts."""

import os
import re
from collections.abc import Mapping

from charter.events.errors import CharterError
from charter.ledger.config import ForgeKind
from charter.ledger.masking import MIN_SECRET_CHARS

OWN_VARIABLE = "CHARTER_FORGE_TOKEN"
# The first that is set counts. Each name has TOKEN in it, so the ledger masks its value.
_VARIABLES: dict[ForgeKind | None, tuple[str, ...]] = {
    "github": (OWN_VARIABLE, "GH_TOKEN", "GITHUB_TOKEN"),
    "gitea": (OWN_VARIABLE, "GITEA_TOKEN", "FORGEJO_TOKEN"),
    None: (OWN_VARIABLE,),
}


def _tokens(kind: ForgeKind | None) -> dict[str, str]:
    return {name: token for name in _VARIABLES[kind] if (token := os.environ.get(name, "").strip())}


def token_for(kind: ForgeKind) -> str:
    for name, token in _tokens(kind).items():
        if not re.fullmatch("[!-~]+", token):
            raise CharterError(f"{name} has characters that no token has.", "Set it again.", code="no_forge_token")
        return token
    names = " or ".join(_VARIABLES[kind])
    raise CharterError("There is no token for the forge.", f"Set {names}.", code="no_forge_token")


def without_tokens(variables: Mapping[str, str], kind: ForgeKind | None) -> dict[str, str]:
    """A copy of a token under another name goes too."""
    tokens = [token for token in _tokens(kind).values() if len(token) >= MIN_SECRET_CHARS]
    return {
        name: value
        for name, value in variables.items()
        if name not in _VARIABLES[kind] and not any(token in value for token in tokens)
    }
