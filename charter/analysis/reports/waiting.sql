-- Time spent waiting for people
-- The times are of the `waits` that have ended. Those that go on are in `still_waiting`, with the day that the oldest
-- began. A wait for a sign-off or a merge counts only once it has ended, since not all work gets one.
WITH waits AS (
    SELECT
        if(phase = 'FAILED', 'failure', cause) AS waiting_for,
        timestamp AS began, ended_at, duration_seconds AS seconds
    FROM phases
    WHERE cause NOT IN ('children', 'deferred') OR phase = 'FAILED' AND previous_phase IS NOT NULL
    UNION ALL
    SELECT 'sign_off', NULL, ts, waited_seconds FROM approvals WHERE subject = 'work'
    UNION ALL
    SELECT 'merge', NULL, ts, review_seconds FROM landings WHERE review_seconds IS NOT NULL
)
SELECT
    waiting_for,
    count(seconds) AS waits,
    round(sum(seconds), 3) AS total_seconds, -- the bar
    round(median(seconds), 3) AS median_seconds,
    round(quantile_cont(seconds, 0.9), 3) AS p90_seconds,
    count(*) FILTER (ended_at IS NULL) AS still_waiting,
    (min(began) FILTER (ended_at IS NULL))::DATE AS oldest_day
FROM waits
WHERE ended_at IS NULL OR ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY waiting_for
ORDER BY total_seconds DESC NULLS LAST, waiting_for;
