"""A query's rows as text, and the names and limits of queries."""

from charter.analysis.formats import FORMATS, Row, for_reading, is_number
from charter.analysis.queries import Column
from charter.analysis.statements import MAX_QUERY_BYTES
from charter.analysis.stats import REPORTS, report_named

__all__ = ["FORMATS", "MAX_QUERY_BYTES", "REPORTS", "Column", "Row", "for_reading", "is_number", "report_named"]
