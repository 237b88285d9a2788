-- Cost of each verified packet, failed attempts included
-- Every attempt at a packet that is no longer active counts, with its review, against the model that made it. The
-- packet counts for the model that gave its result, unless a person rejected it. With unknown costs, this is a lower
-- bound.
SELECT
    r.model,
    p.complexity,
    count(DISTINCT p.id) AS packets,
    count(*) AS attempts,
    count(*) FILTER (p.verified AND r.id = p.result_request) AS verified_packets,
    round(sum(coalesce(r.cost_usd + r.review_cost_usd, r.cost_usd, r.review_cost_usd)), 4) AS spent_usd,
    round(spent_usd / nullif(verified_packets, 0), 4) AS per_verified_usd, -- the bar
    round(1 - count(r.cost_usd) / count(*), 4) AS unknown_cost_share
FROM requests AS r JOIN packets AS p ON p.id = r.packet
WHERE r.by_agent AND NOT p.active
    AND p.updated_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY r.model, p.complexity
ORDER BY r.model, list_position(['simple', 'medium', 'complex'], p.complexity);
