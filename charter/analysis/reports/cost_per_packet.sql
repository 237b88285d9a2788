-- What an accepted change cost, with its failures and revisions
-- `spent_usd` is all that the group's attempts cost, with their reviews, second opinions and repairs, whoever did those.
-- `failures_usd` and `revisions_usd` are parts of it. With unknown costs, each is a lower bound.
WITH charged AS (
    SELECT * EXCLUDE (agent, runner, model), charged_to.*
    FROM outcomes
    WHERE ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
)
SELECT
    agent, runner, model, -- by
    count(*) FILTER (charged.accepted) AS accepted,
    round(sum(charged.spent_usd) / nullif(count(*) FILTER (charged.accepted), 0), 4) AS per_accepted_usd, -- the bar
    round(sum(charged.spent_usd), 4) AS spent_usd,
    round(sum(charged.spent_usd * (outcome IN ('failed', 'idle', 'rejected', 'reverted') AND NOT repair)::INT), 4)
        AS failures_usd,
    round(sum(charged.spent_usd * repair::INT), 4) AS revisions_usd,
    count(*) AS attempts,
    round(avg((unknown_cost > 0)::INT), 4) AS unknown_cost_share
FROM charged
GROUP BY ALL
ORDER BY accepted DESC, spent_usd DESC NULLS LAST, 1, 2, 3;
