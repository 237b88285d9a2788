-- Finished work that a reviewer sent back
-- `reworked` was revised, rejected or reverted. A revision is itself delivered, and its cost counts for whoever made it.
SELECT
    agent,
    runner,
    model,
    count(*) FILTER (status = 'done') AS delivered,
    count(*) FILTER (outcomes.revised OR outcome IN ('rejected', 'reverted')) AS reworked,
    round(reworked / nullif(delivered, 0), 4) AS rework_rate, -- the bar
    count(*) FILTER (outcomes.revised) AS revised,
    count(*) FILTER (outcome IN ('rejected', 'reverted')) AS turned_down,
    round(sum(spent_usd) FILTER (revises IS NOT NULL), 4) AS revision_cost_usd
FROM outcomes
WHERE (status = 'done' OR revises IS NOT NULL) AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY agent, runner, model
ORDER BY rework_rate DESC, delivered DESC, agent, runner, model;
