-- Cost of each verified packet, failed attempts included
-- Every attempt at a packet that is no longer active counts, with its review, against the model that made it. The
-- packet counts for the model that gave its result, unless a person rejected it. With unknown costs, this is a lower
-- bound. As in `cost`, an attempt belongs to the moment that it ended.
SELECT
    model,
    complexity,
    count(*) FILTER (outcome = 'proven') AS proven_packets,
    round(sum(outcomes.spent_usd) / nullif(proven_packets, 0), 4) AS per_proven_usd,
    count(*) FILTER (verified) AS verified_packets,
    round(sum(outcomes.spent_usd) / nullif(verified_packets, 0), 4) AS per_verified_usd, -- the bar
    count(DISTINCT packet) AS packets,
    count(*) AS attempts,
    round(sum(outcomes.spent_usd), 4) AS spent_usd,
    round(1 - count(cost_usd) / count(*), 4) AS unknown_cost_share
FROM outcomes
WHERE NOT active AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY model, complexity
ORDER BY model, list_position(['simple', 'medium', 'complex'], complexity);
