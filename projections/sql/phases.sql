-- One row for each stay of a packet in a phase.
CREATE VIEW phases AS
WITH entered AS (
    SELECT *, coalesce(created_at, happened) AS entered_at
    FROM raw.log
    WHERE type IN ('packet.created', 'packet.phase_changed')
)
SELECT
    packet,                                     -- The packet.
    seq,                                        -- The event that began the stay.
    phase,                                      -- The phase.
    entered_at AS timestamp,                    -- When it began.
    lead(entered_at) OVER life AS ended_at,     -- When it ended. Null for the packet's present phase.
    if(ended_at < entered_at, 0, epoch_us(ended_at) - epoch_us(entered_at)) / 1e6
        AS duration_seconds,                    -- How long it lasted. Null for the packet's present phase.
    lag(phase) OVER life AS previous_phase,     -- The phase before. Null when the packet was created.
    lead(phase) OVER life AS next_phase,        -- The phase that followed.
    coalesce(reason, 'created') AS reason,      -- Why it began.
    cause,                                      -- What a BLOCKED packet waited for.
    request,                                    -- The request that caused it, if any.
    actor                                       -- Who caused it.
FROM entered
WINDOW life AS (PARTITION BY packet ORDER BY seq);
