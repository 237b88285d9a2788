-- Where the time went
-- The parts add up to `total_seconds`. Packets that run side by side each count their own time.
SELECT
    -- by
    count(*) AS packets,
    round(sum(times.total_seconds), 3) AS total_seconds, -- the bar
    round(sum(times.waiting_seconds), 3) AS waiting_seconds,
    round(sum(times.setup_seconds), 3) AS setup_seconds,
    round(sum(times.agent_seconds), 3) AS agent_seconds,
    round(sum(times.checks_seconds), 3) AS checks_seconds,
    round(sum(times.landing_seconds), 3) AS landing_seconds,
    round(sum(times.people_seconds), 3) AS people_seconds
FROM times
WHERE ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY ALL
HAVING packets > 0
ORDER BY total_seconds DESC, 1, 2, 3;
