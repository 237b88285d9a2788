"""The forge that the settings name."""

from charter.forges.address import address_of
from charter.forges.base import Forge
from charter.forges.tokens import token_for
from charter.ledger.config import ForgeSettings


def open_forge(settings: ForgeSettings, remote_url: str) -> Forge:
    """It sends nothing yet. The adapters load only here, since their HTTP library is slow to import."""
    from charter.forges.gitea import Gitea
    from charter.forges.github import GitHub

    assert settings.kind
    adapter = GitHub if settings.kind == "github" else Gitea
    return adapter(*address_of(remote_url, settings.url), token_for(settings.kind))
