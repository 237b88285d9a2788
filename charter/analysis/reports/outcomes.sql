-- What each agent's work came to, best first
-- Each packet counts once for each agent, runner and model, by the last attempt of theirs that was judged. The counts
-- from `proven` on add up to `packets`. Verified work is `proven` or `unproven`.
SELECT
    agent,
    runner,
    model,
    count(*) AS packets,
    round(avg((outcome = 'proven')::INT), 4) AS proven_rate, -- the bar
    round(avg(verified::INT), 4) AS verified_rate,
    count(*) FILTER (outcome = 'proven') AS proven,
    count(*) FILTER (outcome = 'unproven') AS unproven,
    count(*) FILTER (outcome = 'unverified') AS unverified,
    count(*) FILTER (outcome = 'idle') AS idle,
    count(*) FILTER (outcome = 'held') AS held,
    count(*) FILTER (outcome = 'failed') AS failed,
    count(*) FILTER (outcome = 'rejected') AS rejected,
    count(*) FILTER (outcome = 'reverted') AS reverted
FROM outcomes
WHERE last_try AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY agent, runner, model
ORDER BY proven_rate DESC, verified_rate DESC, packets DESC, agent, runner, model;
