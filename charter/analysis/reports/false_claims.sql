-- Reported done when it was not, worst first
-- A claim is `unfounded` if a required check or a later gate failed it, or the work was idle, held, rejected or reverted.
-- `claimed_done` counts only the claims that a required check judged, and `checks_failed` only those that it refuted.
SELECT
    agent,
    runner,
    model,
    count(*) AS claims,
    count(*) FILTER (
        NOT checks_passed OR (checks_passed AND outcome = 'failed') OR outcome IN ('idle', 'held', 'rejected', 'reverted')
    ) AS unfounded,
    round(unfounded / claims, 4) AS unfounded_rate, -- the bar
    count(checks_passed) AS claimed_done,
    count(*) FILTER (NOT checks_passed) AS checks_failed,
    round(checks_failed / nullif(claimed_done, 0), 4) AS false_claim_rate
FROM outcomes
WHERE claimed = 'done' AND (judged OR checks_passed IS NOT NULL)
    AND started_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY agent, runner, model
ORDER BY unfounded_rate DESC, false_claim_rate DESC, agent, runner, model;
