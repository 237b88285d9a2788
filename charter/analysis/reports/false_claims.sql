-- Reported done when it was not, worst first
SELECT
    agent, runner, model, -- by
    count(*) AS claims,
    count(*) FILTER (outcome IN ('failed', 'idle', 'held', 'rejected', 'reverted')) AS false_claims,
    round(false_claims / claims, 4) AS false_claim_rate -- the bar
FROM outcomes
WHERE claimed = 'done' AND judged AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY ALL
ORDER BY false_claim_rate DESC, claims DESC, 1, 2, 3;
