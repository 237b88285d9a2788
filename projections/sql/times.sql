-- One row for each packet that has moved, with its life so far divided among those that it waited for.
CREATE TYPE raw.part AS ENUM ('waiting', 'agent', 'checks', 'landing', 'people');
CREATE VIEW times AS
-- Each gap between two of its events goes by the phase that the packet was in, and by the event that ended the gap.
WITH steps AS (
    SELECT
        packet, seq, epoch_ms(coalesce(created_at, happened)) AS ms,
        CASE
            WHEN phase = 'EXECUTING' THEN 'agent'
            WHEN phase = 'VERIFYING' THEN 'checks'
            WHEN phase IN ('PENDING', 'ACCEPTED', 'FIXING') OR cause IN ('children', 'deferred') THEN 'waiting'
            WHEN phase IS NOT NULL THEN 'people'
        END::raw.part AS begins,
        type = 'packet.claimed' AS is_claim,
        type IN ('landing.finished', 'branch.published') AS is_landing,
        if(type = 'setup.ran', duration_ms, NULL) AS setup_took,
        if(for_tree IS NOT NULL OR purpose = 'batch', check_ms, NULL) AS batch_took
    FROM raw.log
    WHERE type IN ('packet.created', 'packet.phase_changed', 'setup.ran', 'check.ran', 'branch.published')
        OR type = 'landing.finished' AND revert IS NULL OR owner_run IS NOT NULL
), gaps AS (
    SELECT
        *,
        greatest(ms - lag(ms) OVER life, 0) AS gap_ms,
        last_value(begins IGNORE NULLS) OVER (life ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS awaited,
        first_value(if(begins IS NOT NULL OR is_landing, true, NULL) IGNORE NULLS)
            OVER (life ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS is_in_life
    FROM steps
    WINDOW life AS (PARTITION BY packet ORDER BY seq)
), divided AS (
    SELECT
        packet, ms, gap_ms,
        if(awaited IN ('waiting', 'checks'), least(coalesce(setup_took, 0), gap_ms), 0) AS setup_ms,
        if(awaited = 'checks', least(coalesce(batch_took, 0), gap_ms), 0) AS batch_ms,
        gap_ms - setup_ms - batch_ms AS rest_ms,
        CASE
            WHEN is_claim AND awaited <> 'people' THEN 'waiting' -- a run took it, maybe from one that had died
            WHEN awaited = 'checks' AND (is_landing OR batch_took IS NOT NULL) THEN 'landing'
            ELSE awaited
        END::raw.part AS rest
    FROM gaps
    WHERE awaited IS NOT NULL AND is_in_life
), summed AS (
    SELECT
        packet,
        to_timestamp(max(ms) / 1000) AS ended_at,
        sum(gap_ms) AS total,
        sum(if(rest = 'waiting', rest_ms, 0)) AS waiting,
        sum(setup_ms) AS setup,
        sum(if(rest = 'agent', rest_ms, 0)) AS working,
        sum(batch_ms + if(rest = 'checks', rest_ms, 0)) AS checking,
        sum(if(rest = 'landing', rest_ms, 0)) AS landing,
        sum(if(rest = 'people', rest_ms, 0)) AS people
    FROM divided
    GROUP BY packet
)
SELECT
    packet,                             -- The packet.
    ended_at,                           -- Its latest change of phase, or its merge.
    total / 1000 AS total_seconds,      -- From its creation to then. The next six columns add up to this.
    waiting / 1000 AS waiting_seconds,  -- For a run, a job or other packets, also after its run was killed.
    setup / 1000 AS setup_seconds,      -- For the `setup` command.
    working / 1000 AS agent_seconds,    -- For its agent.
    checking / 1000 AS checks_seconds,  -- For its checks, with those of a proof, a reviewer and a second opinion.
    landing / 1000 AS landing_seconds,  -- For its turn in the train, and for the target to move.
    people / 1000 AS people_seconds,    -- For an answer, an approval, a retry, a merge or a rejection.
    agent,                              -- As in `packets`.
    model,                              -- As in `packets`.
    complexity,                         -- As in `packets`.
    labels                              -- As in `packets`.
FROM summed LEFT JOIN (
    SELECT
        packet AS id, arg_max(work_agent, seq) AS agent, arg_max(complexity, seq) AS complexity,
        coalesce(arg_max(labels, seq), []) AS labels,
        arg_max_null(model, seq) FILTER (type = 'request.started' OR type = 'request.exited' AND model <> '') AS model
    FROM raw.log
    WHERE type IN ('packet.created', 'packet.edited', 'request.started', 'request.exited')
    GROUP BY packet
) ON id = packet;
