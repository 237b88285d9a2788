-- Attempts that finished packets took
SELECT
    -- by
    attempts,
    count(*) AS packets, -- the bar
    count(done_at) AS done,
    count(failed_at) AS failed
FROM packets
WHERE attempts > 0 AND coalesce(done_at, failed_at) >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY ALL
ORDER BY ALL;
