import pytest
from msgspec.structs import replace

from charter.events.requests import Usage
from charter.ledger.config import Price
from charter.runners.base import priced

USAGE = Usage(input_tokens=1_000_000, cache_read_tokens=2_000_000, cache_write_tokens=100_000, output_tokens=10_000)
PRICES = {
    "large": Price(input=3, output=15, cache_read=0.3, cache_write=3.75),
    "simple": Price(input=1, output=2),
    "free-cache": Price(input=1, output=2, cache_read=0, cache_write=0),
}


@pytest.mark.parametrize(
    ("model", "cost"), [("large", 4.125), ("vendor/large", 4.125), ("simple", 3.12), ("free-cache", 1.02)]
)
def test_the_table_prices_each_kind_of_token(model, cost):
    assert priced(USAGE, model, PRICES) == replace(USAGE, cost_usd=cost, cost_basis="price_table")


@pytest.mark.parametrize("cost", [0.0, 0.5])
def test_a_reported_cost_wins(cost):
    result = priced(replace(USAGE, cost_usd=cost), "large", PRICES)
    assert (result.cost_usd, result.cost_basis) == (cost, "reported")


@pytest.mark.parametrize(("usage", "model"), [(USAGE, None), (USAGE, "large-2"), (Usage(), "large")])
def test_an_unknown_cost_is_null_and_never_zero(usage, model):
    result = priced(usage, model, PRICES)
    assert (result.cost_usd, result.cost_basis) == (None, "unknown")
