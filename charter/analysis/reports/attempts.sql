-- Attempts that finished packets took
SELECT
    attempts,
    count(*) AS packets, -- the bar
    count(*) FILTER (phase = 'DONE') AS done,
    count(*) FILTER (phase = 'FAILED') AS failed
FROM packets
WHERE phase IN ('DONE', 'FAILED') AND attempts > 0
    AND coalesce(done_at, updated_at) >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY attempts
ORDER BY attempts;
