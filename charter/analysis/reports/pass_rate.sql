-- First-attempt pass rate
-- `first_tries` counts every first attempt that was judged, also one that was held. `first_attempts` counts the first
-- to end done or failed, and `passed` is any that ended done, even with nothing changed or checked.
SELECT
    agent,
    runner,
    model,
    count(*) FILTER (first_try) AS first_tries,
    round(avg((outcome = 'proven')::INT) FILTER (first_try), 4) AS first_proven_rate, -- the bar
    round(avg(verified::INT) FILTER (first_try), 4) AS first_verified_rate,
    count(*) FILTER (first_attempt) AS first_attempts,
    count(*) FILTER (first_attempt AND status = 'done') AS passed,
    round(passed / nullif(first_attempts, 0), 4) AS pass_rate
FROM outcomes
WHERE (first_try OR first_attempt) AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY agent, runner, model
ORDER BY first_proven_rate DESC, first_verified_rate DESC, first_attempts DESC, agent, runner, model;
