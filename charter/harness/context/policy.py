"""The settings that a claim pins, so that the packet's agent cannot weaken them."""

from charter.events.work import Policy
from charter.ledger.config import Config
from charter.ledger.core import Ledger


def current_policy(ledger: Ledger) -> Policy:
    return policy_of(ledger, ledger.config)


def policy_of(ledger: Ledger, config: Config) -> Policy:
    ledger.masker.refuse_secrets(config.checks)
    return Policy(
        checks=config.checks,
        protected=config.protected,
        trust_agent_commands=config.trust.agent_commands,
        reviewer=config.reviewer,
        prove=config.prove,
    )
