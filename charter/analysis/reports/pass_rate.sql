-- First-attempt pass rate
-- A packet's first judged attempt has passed if its work is verified, and stands as the agent gave it.
SELECT
    agent, runner, model, -- by
    count(*) AS first_attempts,
    count(*) FILTER (verified) AS passed,
    round(passed / first_attempts, 4) AS pass_rate -- the bar
FROM outcomes
WHERE first_attempt AND NOT repair AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY ALL
ORDER BY pass_rate DESC, first_attempts DESC, 1, 2, 3;
