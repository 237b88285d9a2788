-- What the views read: the lines in the Parquet cache, then the newer ones. Both have the columns of fields.sql.
-- DuckDB reads a whole struct to get one field of it through a union, so those that are often grouped by stand alone.
CREATE VIEW raw.log AS
SELECT *, work.agent AS work_agent, work.priority, work.complexity, work.after, usage.cost_usd FROM raw.cached
UNION ALL
SELECT *, work.agent, work.priority, work.complexity, work.after, usage.cost_usd FROM raw.tail;
