-- Tests that gave two results on the same files
-- `runs` counts the runs of the test's command that reported their tests.
WITH counted AS (
    SELECT ts, command, flaky_tests, count(*) OVER (PARTITION BY command) AS runs
    FROM checks
    WHERE tests_blob IS NOT NULL AND NOT shared AND ts >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
)
SELECT
    test,
    command,
    runs,
    count(*) AS flakes, -- the bar
    round(flakes / runs, 4) AS flake_rate,
    max(ts)::DATE AS last_day
FROM (SELECT *, unnest(flaky_tests) AS test FROM counted)
GROUP BY test, command, runs
ORDER BY flakes DESC, test, command;
