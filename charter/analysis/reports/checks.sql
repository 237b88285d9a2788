-- Checks that fail or flake most
-- A flaky run is a pass that follows a failure on the same files. A run that only answers a question, such as whether a
-- test fails without the change, is left out. A batch's run counts once.
SELECT
    command,
    count(*) AS runs,
    count(*) FILTER (NOT passed) AS failures, -- the bar
    count(*) FILTER (flaky) AS flakes,
    round(failures / runs, 4) AS failure_rate,
    round(median(duration_ms) / 1000, 3) AS median_seconds
FROM checks
WHERE NOT shared AND (packet IS NULL OR purpose IN ('verdict', 'batch', 'hidden', 'originals', 'recheck', 'revert', 'land'))
    AND ts >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY command
HAVING failures + flakes > 0
ORDER BY failures + flakes DESC, command;
