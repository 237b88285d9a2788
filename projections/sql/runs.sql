-- One row for each `charter agent --exec`, or other command that ran agents.
CREATE VIEW runs AS
WITH folded AS (
    SELECT
        run,
        arg_min({
            seq: seq, began: happened, actor: actor, version: version, jobs: jobs, target: target,
            config_blob: config_blob
        }, seq) FILTER (type = 'run.started') AS start,
        arg_max(happened, seq) FILTER (type = 'run.ended') AS ended_at,
        arg_max(reason, seq) FILTER (type = 'run.ended') AS reason,
        count(*) FILTER (type = 'runner.paused') AS pauses
    FROM raw.log
    WHERE type IN ('run.started', 'run.ended', 'runner.paused')
    GROUP BY run
), worked AS (
    SELECT
        run,
        count(DISTINCT packet) AS packet_count,
        count(*) AS attempts,
        count(*) FILTER (status = 'done') AS done,
        sum(list_sum([cost_usd, review_cost_usd, second_cost_usd])) AS spent,
        count(*) - count(cost_usd) AS unknown_cost
    FROM requests
    WHERE by_agent
    GROUP BY run
)
SELECT
    run AS id,                  -- The run, as in the column `run` of other views.
    start.seq,                  -- The event that began it.
    start.began AS started_at,  -- When it began.
    ended_at,                   -- When it ended. Null if it still runs, or was killed.
    if(ended_at < started_at, 0, epoch(ended_at) - epoch(started_at))
        AS duration_seconds,    -- How long it ran.
    reason,                     -- Why it ended.
    start.actor,                -- Who started it.
    start.version,              -- The version of Charter.
    start.jobs,                 -- How many packets it could work on at once.
    start.target,               -- The branch that it landed on, if any.
    coalesce(packet_count, 0)
        AS packets,             -- How many packets its agents worked on.
    coalesce(attempts, 0)
        AS attempts,            -- How many requests they worked on. One that was resumed counts for its last run.
    coalesce(done, 0) AS done,  -- How many of those ended done.
    spent AS cost_usd,          -- Their known cost, with reviews and second opinions. Null if none is known.
    coalesce(unknown_cost, 0)
        AS unknown_cost,        -- How many attempts that leaves out.
    pauses,                     -- How often a runner hit a limit or an outage.
    start.config_blob           -- Its settings, masked.
FROM folded LEFT JOIN worked USING (run)
WHERE start IS NOT NULL
ORDER BY start.seq;
