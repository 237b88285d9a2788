"""The forge that the settings and the URL of the git remote name."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from charter.events.errors import BadInput
from charter.forges.base import Forge
from charter.forges.tokens import token_for
from charter.ledger.config import ForgeSettings

_SCP_LIKE = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:]+):(?!//)(?P<path>.*)")  # git@host:owner/name.git


class Address(NamedTuple):
    site: str  # as a browser opens it
    owner: str
    name: str


def address_of(remote_url: str, site: str | None = None) -> Address:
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
    return Address(site.rstrip("/"), unquote(owner), unquote(name))


def open_forge(settings: ForgeSettings, remote_url: str) -> Forge:
    """It sends nothing yet. The adapters load only here, since their HTTP library is slow to import."""
    from charter.forges.gitea import Gitea
    from charter.forges.github import GitHub

    assert settings.kind
    adapter = GitHub if settings.kind == "github" else Gitea
    return adapter(*address_of(remote_url, settings.url), token_for(settings.kind))
