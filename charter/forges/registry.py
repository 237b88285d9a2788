"""The forge that the settings and the git remote name, and its token, which is kept from all that a run starts."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from charter.events.errors import BadInput, CharterError
from charter.forges.base import Forge
from charter.ledger.config import ForgeKind, ForgeSettings
from charter.masking import MIN_SECRET_CHARS

OWN_VARIABLE = "CHARTER_FORGE_TOKEN"
# The first that is set counts. Each name has TOKEN in it, so the ledger masks its value.
_VARIABLES: dict[ForgeKind | None, tuple[str, ...]] = {
    "github": (OWN_VARIABLE, "GH_TOKEN", "GITHUB_TOKEN"),
    "gitea": (OWN_VARIABLE, "GITEA_TOKEN", "FORGEJO_TOKEN"),
    None: (OWN_VARIABLE,),
}
_SCP_LIKE = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:]+):(?!//)(?P<path>.*)")  # git@host:owner/name.git


class RepositoryAddress(NamedTuple):
    site: str  # as a browser opens it
    owner: str
    name: str


def open_forge(settings: ForgeSettings, remote_url: str) -> Forge:
    """It sends nothing yet. The adapters load only here, since their HTTP library is slow to import."""
    from charter.forges.gitea import Gitea
    from charter.forges.github import GitHub

    assert settings.kind
    adapter = GitHub if settings.kind == "github" else Gitea
    return adapter(*address_of(remote_url, settings.url), token_for(settings.kind))


def address_of(remote_url: str, site: str | None = None) -> RepositoryAddress:
    """`site` takes the place of the one that the URL suggests. No message has the URL, which may hold a password."""
    if like_scp := _SCP_LIKE.fullmatch(remote_url):
        remote_url = f"ssh://{like_scp['host']}/{like_scp['path']}"
    url = urlsplit(remote_url)
    folders = [each for each in url.path.rstrip("/").removesuffix(".git").split("/") if each]
    if len(folders) < 2:
        raise BadInput("The git remote's URL does not end in OWNER/NAME.", "Name another as `remote` under [worktree].")
    *above, owner, name = folders
    if site is None:
        if not url.hostname:
            raise BadInput("The git remote is a folder, so it names no forge.", "Set `url` under [forge].")
        is_web = url.scheme in ("http", "https")
        site = (
            "/".join([f"{url.scheme}://{url.netloc.rpartition('@')[2]}", *above])
            if is_web
            else f"https://{url.hostname}"
        )
    return RepositoryAddress(site.rstrip("/"), unquote(owner), unquote(name))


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


def _tokens(kind: ForgeKind | None) -> dict[str, str]:
    return {name: token for name in _VARIABLES[kind] if (token := os.environ.get(name, "").strip())}
