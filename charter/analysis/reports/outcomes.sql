-- What each agent's work came to, best first
-- A packet counts once in each group, by the group's last judged attempt. The counts from `proven` on add up to
-- `packets`, and the first three are the verified ones. A repair counts only against the work that needed it.
WITH lasts AS (
    SELECT
        agent, runner, model, -- by
        COLUMNS('^(ledger|packet)$'), arg_max(outcome, seq) AS outcome, arg_max(verified, seq) AS verified
    FROM outcomes
    WHERE judged AND NOT repair AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
    GROUP BY ALL
)
SELECT
    agent, runner, model, -- by
    count(*) AS packets,
    round(avg(verified::INT), 4) AS verified_rate, -- the bar
    round(avg((outcome = 'proven')::INT), 4) AS proven_rate,
    count(*) FILTER (outcome = 'proven') AS proven,
    count(*) FILTER (outcome = 'tested') AS tested,
    count(*) FILTER (outcome = 'untested') AS untested,
    count(*) FILTER (outcome = 'revised') AS revised,
    count(*) FILTER (outcome = 'unverified') AS unverified,
    count(*) FILTER (outcome = 'idle') AS idle,
    count(*) FILTER (outcome = 'held') AS held,
    count(*) FILTER (outcome = 'failed') AS failed,
    count(*) FILTER (outcome = 'rejected') AS rejected,
    count(*) FILTER (outcome = 'reverted') AS reverted
FROM lasts
GROUP BY ALL
ORDER BY verified_rate DESC, proven_rate DESC, tested DESC, packets DESC, 1, 2, 3;
