-- Throughput: each day in UTC, newest first
-- `done` and `failed` count the packets that are in that phase now, on the day that they reached it. An import is only
-- `created`. The other figures mean what they do in `outcomes`, `pass_rate` and `cost`.
WITH dated AS (
    -- The grouping merges no rows. It lets DuckDB skip the parts of the view that this does not read.
    SELECT
        -- by
        COLUMNS('^(ledger|id)$'), created_at, done_at, failed_at
    FROM packets
    GROUP BY ALL
), counted AS (
    SELECT
        -- by
        unnest([created_at, done_at, failed_at]) AS moment, unnest(['created', 'done', 'failed']) AS what
    FROM dated
    UNION ALL BY NAME
    SELECT
        -- by
        ended_at AS moment, 'attempt' AS what, if(repair, NULL, outcome) AS outcome, verified AND NOT repair AS stands,
        first_attempt AND NOT repair AS is_first, spent_usd, unknown_cost > 0 AS is_unknown
    FROM outcomes
)
SELECT
    moment::DATE AS day,
    -- by
    count(*) FILTER (what = 'created') AS created,
    count(*) FILTER (what = 'done') AS done, -- the bar
    count(*) FILTER (what = 'failed') AS failed,
    count(*) FILTER (stands) AS verified,
    count(*) FILTER (outcome = 'proven') AS proven,
    count(*) FILTER (what = 'attempt') AS attempts,
    count(*) FILTER (is_first) AS first_attempts,
    round(avg(stands::INT) FILTER (is_first), 4) AS pass_rate,
    round(sum(spent_usd), 4) AS cost_usd,
    count(*) FILTER (is_unknown) AS unknown_cost
FROM counted
WHERE moment >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY ALL
ORDER BY day DESC, 2, 3;
