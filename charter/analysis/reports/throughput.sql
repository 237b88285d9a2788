-- Throughput: each day in UTC, newest first
-- `done` and `failed` count packets as they reach that phase, so one that is retried may count twice. An import
-- is only `created`. `proven` and `verified` count the day's results that still stand. The cost includes reviews.
WITH moves AS (
    SELECT
        timestamp::DATE AS day,
        count(*) FILTER (previous_phase IS NULL) AS created,
        count(*) FILTER (phase = 'DONE' AND previous_phase IS NOT NULL) AS done,
        count(*) FILTER (phase = 'FAILED' AND previous_phase IS NOT NULL) AS failed
    FROM phases
    WHERE timestamp >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
    GROUP BY day
), tries AS (
    SELECT
        ended_at::DATE AS day,
        count(*) FILTER (outcome = 'proven') AS proven,
        count(*) FILTER (outcomes.verified) AS verified,
        count(*) AS attempts,
        count(*) FILTER (first_attempt) AS first_attempts,
        avg((status = 'done')::INT) FILTER (first_attempt) AS pass_rate,
        sum(spent_usd) AS cost_usd,
        count(*) - count(cost_usd) AS unknown_cost
    FROM outcomes
    WHERE ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
    GROUP BY day
)
SELECT
    day,
    coalesce(proven, 0) AS proven,
    coalesce(verified, 0) AS verified,
    coalesce(created, 0) AS created,
    coalesce(done, 0) AS done, -- the bar
    coalesce(failed, 0) AS failed,
    coalesce(attempts, 0) AS attempts,
    coalesce(first_attempts, 0) AS first_attempts,
    round(pass_rate, 4) AS pass_rate,
    round(cost_usd, 4) AS cost_usd,
    coalesce(unknown_cost, 0) AS unknown_cost
FROM moves FULL JOIN tries USING (day)
ORDER BY day DESC;
