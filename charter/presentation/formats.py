"""A query's rows as text, and the names and limits of queries."""

from charter.analysis.formats import FORMATS, Row, for_reading, is_number
from charter.analysis.queries import MAX_QUERY_BYTES, Column
from charter.analysis.stats import GROUPS, REPORTS, report_queries

__all__ = [
    "FORMATS",
    "GROUPS",
    "MAX_QUERY_BYTES",
    "REPORTS",
    "Column",
    "Row",
    "for_reading",
    "is_number",
    "report_queries",
]
