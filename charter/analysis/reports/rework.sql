-- Finished work that a reviewer sent back
-- `reworked` was revised, rejected or reverted. A repair's cost counts against the work that needed it.
WITH charged AS (
    SELECT * EXCLUDE (agent, runner, model), charged_to.*
    FROM outcomes
    WHERE (repair OR outcome = 'rejected' OR status = 'done' AND judged) AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
)
SELECT
    agent, runner, model, -- by
    count(*) FILTER (NOT repair) AS delivered,
    count(*) FILTER (NOT repair AND outcome IN ('revised', 'rejected', 'reverted')) AS reworked,
    round(reworked / nullif(delivered, 0), 4) AS rework_rate, -- the bar
    count(*) FILTER (NOT repair AND outcome = 'revised') AS revised,
    reworked - revised AS turned_down,
    round(sum(spent_usd * repair::INT), 4) AS revisions_usd
FROM charged
GROUP BY ALL
ORDER BY rework_rate DESC, delivered DESC, 1, 2, 3;
