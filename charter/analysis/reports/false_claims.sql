-- Reported done while a required check failed
-- Only reports that at least one required check judged are counted.
SELECT
    agent,
    runner,
    model,
    count(*) AS claimed_done,
    count(*) FILTER (NOT checks_passed) AS checks_failed,
    round(checks_failed / claimed_done, 4) AS false_claim_rate -- the bar
FROM requests
WHERE by_agent AND claim.status = 'done' AND checks_passed IS NOT NULL
    AND started_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY agent, runner, model
ORDER BY false_claim_rate DESC, agent, runner, model;
