"""Filling the SQL cache ahead of a query, where someone can watch."""

from collections.abc import Callable

from charter.analysis import cache
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment

SLOW_EVENTS = 50_000


def prepare_sql(ledger: Ledger, *, at: Moment | None = None, progress: Callable[[int], None] | None = None) -> None:
    """Fill the cache now if the next query would be slow to, calling `progress` with each seq reached."""
    end = ledger.position(at)
    if cache.events_not_cached(ledger, end) > SLOW_EVENTS:
        cache.parts_for(ledger, end, progress)
