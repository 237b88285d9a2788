-- One row for each run of a check.
CREATE VIEW checks AS
WITH ran AS (
    SELECT seq, happened AS ts, packet, request, run, tree, for_tree, purpose = 'verdict' AS for_verdict,
        coalesce(purpose, 'base') AS purpose, unnest("check")
    FROM raw.log
    WHERE type IN ('check.ran', 'run.base_checked')
), last_tree AS (
    SELECT request, max(seq) AS tree_seq FROM raw.log WHERE type = 'tree.recorded' GROUP BY request
)
SELECT
    seq,            -- The event that recorded it.
    ts,             -- When it was recorded.
    packet,         -- The packet. Null for a base check.
    request,        -- The request. Null for a base check.
    run,            -- The run, for a base check.
    purpose,        -- `verdict`, `batch`, `base`, `originals`, `hidden`, `proof`, `wrong_code`, `second_opinion` and so on.
    type,           -- `test`, `typecheck`, `lint`, `build`, `runtime`, `security` or `performance`.
    command,        -- The shell command.
    origin,         -- `test_command`, `verification_spec` or `charter.toml`.
    required,       -- Whether its failure fails the attempt.
    passed,         -- Whether it passed.
    exit_code,      -- Null when it ran out of time.
    duration_ms,    -- How long it ran.
    retry,          -- 0 for a first run, then 1, 2 and so on.
    flaky,          -- It passed after failing on the same tree.
    for_verdict IS TRUE AND seq > coalesce(tree_seq, 0)
        AND lead(retry, 1, 0) OVER (PARTITION BY request, for_verdict ORDER BY seq) = 0
        AS decisive, -- It is the last try of this check on the request's last tree, so the verdict rests on it.
    criterion,      -- The success criterion that it proves.
    cwd,            -- The folder that it ran in, if not the top of the checkout.
    tree,           -- The git tree that it ran on.
    output_blob,    -- What it printed.
    written,        -- The command as its author wrote it, if the checkout's path in it was replaced.
    test_count,     -- How many tests it reported. The view `tests` has each.
    failed_tests,   -- The first few that failed.
    flaky_tests,    -- Those that gave another result on this tree before.
    tests_blob,     -- Their results, as JSON.
    for_tree IS NOT NULL
        AS shared   -- It is a packet's copy of a run whose purpose is `batch`. Leave these out to count runs.
FROM ran LEFT JOIN last_tree USING (request);
