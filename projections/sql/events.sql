-- One row for each line of the log.
CREATE VIEW events AS
SELECT
    seq,                    -- Its place in the log, from 1 with no gaps.
    ts,                     -- When it was written.
    type,                   -- What happened, such as `packet.created`.
    actor,                  -- Who did it.
    packet,                 -- The packet that it is about, if any.
    request,                -- The request that it is about, if any.
    txn_end,                -- The seq of the last event of the same command.
    data::JSON AS data,     -- The line, in today's format. `data->>'reason'` reads a field.
    clock_at                -- The writer's clock, if that was behind `ts`, which never goes back.
FROM raw.log;
