-- One row for each time that a second agent solved a packet, with what came of its tests.
CREATE VIEW second_opinions AS
WITH steps AS (
    SELECT
        seq, packet, request, type, runner, model, cost_usd, "second", checks_only,
        verdict.second_opinion AS opinion,
        max(seq) FILTER (type = 'second.attempted') OVER life AS attempted_seq,
        lag(cause = 'disagreement') OVER life AS was_held
    FROM raw.log
    WHERE (type IN ('second.attempted', 'result.recorded', 'packet.retried') OR subject = 'tree' OR cause IS NOT NULL)
        AND packet IN (SELECT packet FROM raw.log WHERE type = 'second.attempted')
    WINDOW life AS (PARTITION BY packet ORDER BY seq)
), folded AS (
    SELECT
        attempted_seq,
        coalesce(arg_min(request, seq) FILTER (opinion IS NOT NULL), arg_min(request, seq)) AS request,
        arg_min({runner: runner, model: model, cost_usd: cost_usd}, seq) AS attempted,
        coalesce(arg_min(opinion, seq) FILTER (opinion.outcome = 'disagreed'), arg_max(opinion, seq)) AS said,
        arg_max(CASE WHEN type = 'packet.retried' THEN 'note' WHEN "second" THEN 'second' ELSE 'first' END, seq)
            FILTER (was_held AND type IN ('packet.approved', 'packet.retried') AND checks_only IS NOT TRUE) AS choice
    FROM steps
    WHERE attempted_seq IS NOT NULL
    GROUP BY attempted_seq
)
SELECT
    attempted_seq AS seq,   -- The event that recorded the second agent's work.
    packet,                 -- The packet.
    request,                -- The first agent's attempt that it judged.
    agent,                  -- The first agent's role.
    runner,                 -- Its runner.
    model,                  -- Its model.
    coalesce(attempted.model, nullif(attempted.runner, ''))
        AS second_model,    -- The second agent's model, or its runner if that named none.
    said.outcome AS opinion, -- `agreed`, `mended`, `disagreed`, or `none` if no test counted. Null if nothing was judged.
    said.reason,            -- Why there is none.
    said.tests,             -- The tests that they agreed or disagreed on.
    choice,                 -- A person's last answer to a disagreement: `first`, `second` or `note`.
    attempted.cost_usd,     -- The second agent's cost in US dollars. Null when unknown.
    ended_at,               -- When the attempt ended, as in `outcomes`.
    complexity,             -- The packet's complexity.
    labels                  -- The packet's labels.
FROM folded JOIN outcomes USING (request);
