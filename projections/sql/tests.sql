-- One row for each test in each run of a check. It reads one blob a run, so narrow it by packet or request.
CREATE VIEW tests AS
WITH stored AS (
    SELECT seq, ts, packet, request, purpose, decisive, command, tree, shared, json_transform(
        blob_text(tests_blob),
        '{"tests": [{"id": "VARCHAR", "status": "VARCHAR", "file": "VARCHAR", "name": "VARCHAR",
                    "message": "VARCHAR", "framework": "VARCHAR"}], "base": "VARCHAR", "gone": ["VARCHAR"]}'
    ) AS own
    FROM checks
    WHERE tests_blob IS NOT NULL
), with_bases AS (
    -- A blob with a `base` has only the tests that differ from those of that blob.
    SELECT *, list_concat(own.gone, list_transform(own.tests, lambda test: test.id)) AS replaced, json_transform(
        blob_text(own.base),
        '{"tests": [{"id": "VARCHAR", "status": "VARCHAR", "file": "VARCHAR", "name": "VARCHAR",
                    "message": "VARCHAR", "framework": "VARCHAR"}]}'
    ) AS base
    FROM stored
), results AS (
    SELECT * EXCLUDE (own, base, replaced),
        unnest(list_concat(own.tests, list_filter(base.tests, lambda test: NOT list_contains(
            coalesce(replaced, []), test.id
        )))) AS result
    FROM with_bases
    WHERE own.base IS NULL OR base IS NOT NULL
)
SELECT
    seq,                -- The event that recorded the run, as in `checks`.
    result.id AS test,  -- The test's id, which has no line number.
    result.status,      -- `passed`, `failed`, `skipped` or `xfailed` (expected to fail).
    result.file,        -- Its file, if the framework names one.
    result.name,        -- Its name without the file.
    result.message,     -- The start of what it said when it failed.
    result.framework,   -- What reported it, such as `pytest` or `junit`.
    ts,                 -- When the run was recorded.
    packet,             -- The packet. Null for a base check.
    request,            -- The request. Null for a base check.
    purpose,            -- What the run was for, as in `checks`.
    decisive,           -- The verdict rests on this run.
    command,            -- The check's command.
    tree,               -- The git tree that it ran on.
    shared              -- It is a packet's copy of a batch's run, as in `checks`.
FROM results;
