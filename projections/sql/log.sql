-- What the views read: the lines in the Parquet cache, then the newer ones. Both have a column for each field of an
-- event that a view names (see columns.py), and the line itself as `data`. A field that a line lacks is null.
-- DuckDB reads a whole struct to get one field of it through a union, so those that are often grouped by stand alone.
CREATE VIEW raw.log AS
SELECT *, work.agent AS work_agent, work.priority, work.complexity, work.after, work.parent AS work_parent, usage.cost_usd
FROM raw.cached
UNION ALL
SELECT *, work.agent, work.priority, work.complexity, work.after, work.parent, usage.cost_usd FROM raw.tail;

-- The fingerprint of the key that made an SSH signature, as in approvers.py. Null for no signature.
CREATE MACRO raw.key_in(digits) AS unhex(substr(digits, 29, 2 * ('0x' || substr(digits, 21, 8))::BIGINT));
CREATE MACRO raw.key_of(signature) AS if(signature IS NULL, NULL, coalesce(try(
    'SHA256:' || rtrim(to_base64(unhex(sha256(
        raw.key_in(hex(from_base64(replace(split_part(signature, '-----', 3), chr(10), ''))))
    ))), '=')
), 'unknown'));
