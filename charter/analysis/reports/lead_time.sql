-- Lead time: from creation to DONE
-- Packets that were imported as DONE, or rejected later, are left out.
WITH finished AS (
    SELECT *, epoch(done_at) - epoch(created_at) AS seconds
    FROM packets
    WHERE done_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
)
SELECT
    complexity, -- by
    count(*) AS packets,
    round(median(seconds), 3) AS median_seconds, -- the bar
    round(quantile_cont(seconds, 0.9), 3) AS p90_seconds,
    round(max(seconds), 3) AS max_seconds
FROM finished
GROUP BY ALL
ORDER BY median_seconds, 1, 2, 3;
