-- What the views read: the lines in the Parquet cache, then the newer ones. Both have a column for each field of an
-- event that a view names (see `fields_macro`), and the line itself as `data`. A field that a line lacks is null.
-- Lines of older formats have become today's by then.
-- DuckDB reads a whole struct to get one field of it through a union, so those that reports read stand alone.
CREATE MACRO raw.widened(lines) AS TABLE
SELECT
    *, coalesce(clock_at, ts) AS happened, work.agent AS work_agent, work.priority, work.complexity, work.labels,
    work.after, work.parent AS work_parent, work.expected_output.type AS output_type, usage.cost_usd,
    claim.status AS claimed, claim.via AS claimed_via, verdict.verified AS result_verified,
    verdict.proof AS result_proof, "check".duration_ms AS check_ms, owner.run AS owner_run,
    conflicts IS NOT NULL AS conflicted
FROM query_table(lines);
CREATE VIEW raw.log AS FROM raw.widened('raw.cached') UNION ALL FROM raw.widened('raw.tail');

-- The fingerprint of the key that made an SSH signature, as `key_of` in packets.py gives it. Null for no signature.
CREATE MACRO raw.key_in(digits) AS unhex(substr(digits, 29, 2 * ('0x' || substr(digits, 21, 8))::BIGINT));
CREATE MACRO raw.key_of(signature) AS if(signature IS NULL, NULL, coalesce(try(
    'SHA256:' || rtrim(to_base64(unhex(sha256(
        raw.key_in(hex(from_base64(replace(split_part(signature, '-----', 3), chr(10), ''))))
    ))), '=')
), 'unknown'));
