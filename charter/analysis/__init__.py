"""SQL over the history, with DuckDB. The views themselves are in projections/sql."""
