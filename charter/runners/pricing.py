"""What a run cost: as its client reported, else by the user's price table, else unknown."""

from collections.abc import Mapping
from math import isfinite

from msgspec.structs import replace

from charter.events.requests import Usage
from charter.ledger.config import Price

TOKENS_PER_PRICE = 1_000_000


def priced(usage: Usage, model: str | None, prices: Mapping[str, Price]) -> Usage:
    """`usage` with its cost and basis settled. A `provider/model` is also looked up without its provider."""
    if usage.cost_usd is not None:
        return replace(usage, cost_basis="reported")
    price = (prices.get(model) or prices.get(model.rpartition("/")[2])) if model else None
    if price is not None and usage.input_tokens is not None and usage.output_tokens is not None:
        cost = (
            usage.input_tokens * price.input
            + usage.output_tokens * price.output
            + (usage.cache_read_tokens or 0) * (price.input if price.cache_read is None else price.cache_read)
            + (usage.cache_write_tokens or 0) * (price.input if price.cache_write is None else price.cache_write)
        ) / TOKENS_PER_PRICE
        if isfinite(cost):
            return replace(usage, cost_usd=round(cost, 9), cost_basis="price_table")
    return replace(usage, cost_basis="unknown")
