-- First-attempt pass rate
-- A packet's first attempt is its first to end done or failed. One that was interrupted or blocked proves nothing.
SELECT
    agent,
    runner,
    model,
    count(*) AS first_attempts,
    count(*) FILTER (status = 'done') AS passed,
    round(passed / first_attempts, 4) AS pass_rate -- the bar
FROM requests
WHERE first_attempt AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY agent, runner, model
ORDER BY first_attempts DESC, agent, runner, model;
