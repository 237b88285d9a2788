-- One row for each time that an agent worked, and so could cost something: an attempt, a review or a second opinion.
CREATE VIEW costs AS
WITH paid AS (
    SELECT request, type, agent, runner, nullif(model, '') AS model, usage
    FROM raw.log
    WHERE type IN ('request.exited', 'review.recorded')
        OR type = 'second.attempted' AND (duration_ms > 0 OR cost_usd IS NOT NULL)
), worked AS (
    SELECT o.*, 'attempt' AS kind, usage
    FROM outcomes AS o LEFT JOIN paid ON paid.request = o.request AND type = 'request.exited'
    UNION ALL
    SELECT
        o.* REPLACE (paid.agent AS agent, paid.runner AS runner, paid.model AS model),
        if(type = 'review.recorded', 'review', 'second'), usage
    FROM outcomes AS o JOIN paid USING (request)
    WHERE type <> 'request.exited'
)
SELECT
    request,                    -- The attempt that it was, or was for.
    kind,                       -- `attempt`, `review` or `second`.
    packet,                     -- The packet.
    agent,                      -- The role that worked.
    runner,                     -- Its runner.
    model,                      -- Its model.
    usage.input_tokens,         -- Fresh input tokens, without cached ones.
    usage.cache_read_tokens,    -- Tokens read from the model's cache.
    usage.cache_write_tokens,   -- Tokens written to the model's cache.
    usage.output_tokens,        -- Output tokens.
    usage.cost_usd,             -- Its cost in US dollars. Null, never 0, when unknown.
    ended_at,                   -- When the attempt ended, as in `outcomes`.
    complexity,                 -- The packet's complexity.
    labels                      -- The packet's labels.
FROM worked;
