-- One row for each attempt by an agent that has ended or cost something, with what its work came to.
CREATE VIEW outcomes AS
-- Most reports read this, so it folds just the events that it needs, and not the wider `requests` and `packets`.
WITH RECURSIVE tried AS (
    SELECT
        request,
        any_value(packet) AS packet,
        min(seq) AS first_seq,
        any_value(agent) FILTER (type = 'request.planned') AS agent,
        any_value(runner) FILTER (type = 'request.started') AS runner,
        arg_max(nullif(model, ''), seq) FILTER (type IN ('request.started', 'request.exited')) AS model,
        max(happened) FILTER (type = 'request.started') AS started_at,
        arg_max(happened, seq) FILTER (type IN ('request.exited', 'second.attempted', 'request.closed')) AS ended_at,
        coalesce(arg_max(status, seq), 'running') AS status,
        arg_max(claimed, seq) AS claimed,
        arg_max(files_changed = 0 OR idle IS TRUE, seq) AS changed_nothing,
        arg_max(conflicted, seq) FILTER (type = 'tree.recorded') > arg_min(conflicted, seq) FILTER (type = 'tree.recorded')
            AS met_a_conflict,
        sum(cost_usd) FILTER (type = 'request.exited') AS cost_usd,
        sum(cost_usd) AS spent_usd,
        count(*) FILTER ((type = 'review.recorded' OR type = 'second.attempted' AND duration_ms > 0) AND cost_usd IS NULL)
            AS others_unknown,
        arg_max(cause, seq) AS blocked_for,
        max(fix_iteration) < max(attempt) AS spent_no_attempt,
        bool_or(type = 'landing.finished' OR already_reverted) AS was_reverted
    FROM raw.log
    WHERE request IS NOT NULL AND (
        type IN (
            'request.planned', 'request.started', 'request.reported', 'request.exited', 'tree.recorded',
            'review.recorded', 'second.attempted', 'request.closed'
        ) OR cause IS NOT NULL OR phase = 'FIXING' OR type = 'landing.finished' AND revert OR already_reverted
    )
    GROUP BY request
), asked AS (
    SELECT
        packet,
        any_value(revises) AS revises,
        arg_max(complexity, seq) AS complexity,
        arg_max(labels, seq) AS labels,
        arg_max_null(output_type, seq) FILTER (complexity IS NOT NULL) AS output_type,
        arg_max(phase, seq) AS phase,
        max(seq) FILTER (phase IS NOT NULL) AS phase_seq,
        arg_max_null({request: request, verified: result_verified, proof: result_proof}, seq)
            FILTER (type IN ('result.recorded', 'packet.retried')) AS result,
        sum(if(dropped, -1, 1)) FILTER (type = 'packet.revised') > 0 AS has_revisions,
        arg_max(coalesce(model, nullif(runner, '')), seq) FILTER (type = 'second.attempted') AS second_model,
        arg_max(request, seq) FILTER (cause = 'disagreement') AS disputed,
        arg_max_null(if(claimed_via = 'second', request, NULL), seq)
            FILTER (cause = 'disagreement' OR claimed_via = 'second') AS taken_instead
    FROM raw.log
    WHERE type IN (
        'packet.created', 'packet.edited', 'result.recorded', 'packet.retried', 'packet.revised', 'second.attempted'
    ) OR phase IN ('PENDING', 'DONE', 'CANCELLED') OR cause = 'disagreement' OR claimed_via = 'second'
    GROUP BY packet
), threads AS (
    -- Each packet of a thread, with the packet that the thread began with.
    SELECT DISTINCT revises AS packet, revises AS thread FROM asked
    WHERE revises NOT IN (SELECT packet FROM asked WHERE revises IS NOT NULL)
    UNION ALL
    SELECT asked.packet, thread FROM asked JOIN threads ON revises = threads.packet
), sorted AS (
    SELECT
        *,
        -- No agent runs for the request that hands in a second agent's work, so the attempt that gave way stands for it.
        request = disputed AND taken_instead IS NOT NULL AS gave_way,
        if(gave_way, taken_instead = result.request, status = 'done' AND request = result.request) IS TRUE AS is_result,
        -- The first line that fits decides.
        CASE
            WHEN status = 'running' THEN 'unfinished'
            WHEN status IN ('interrupted', 'cancelled') THEN 'stopped'
            WHEN gave_way THEN 'rejected'
            WHEN status = 'blocked' THEN if(blocked_for IN ('protected', 'proof', 'secret', 'disagreement'), 'held', 'waiting')
            WHEN blocked_for = 'children' AND NOT is_result THEN 'waiting'
            WHEN was_reverted THEN 'reverted'
            WHEN status = 'done' AND (NOT is_result OR phase <> 'DONE') THEN 'rejected'
            WHEN changed_nothing AND claimed = 'done' AND NOT (is_result AND result.verified)
                AND coalesce(output_type, 'files') IN ('files', 'pr') THEN 'idle'
            WHEN status <> 'done' THEN if(spent_no_attempt OR met_a_conflict, 'waiting', 'failed')
            WHEN has_revisions THEN 'revised'
            WHEN NOT result.verified THEN 'unverified'
            WHEN result.proof IN ('hidden_test', 'independent_test', 'given_test') THEN 'proven'
            ELSE if(result.proof = 'own_test', 'tested', 'untested')
        END AS outcome
    FROM tried JOIN asked USING (packet) LEFT JOIN threads USING (packet)
    WHERE runner <> 'manual' AND ended_at IS NOT NULL
), changes AS (
    -- What happened last in a thread says whether its change stands. A revision that was cancelled has no say.
    SELECT thread, arg_max(phase = 'DONE' AND result.verified IS TRUE, phase_seq) AS stands
    FROM threads JOIN asked USING (packet)
    WHERE revises IS NULL OR phase <> 'CANCELLED'
    GROUP BY thread
), results AS (
    SELECT
        thread,
        arg_min({packet: packet, seq: first_seq, who: {agent: agent, runner: runner, model: model}}, first_seq) AS original,
        max(first_seq) AS last_result_seq
    FROM sorted
    WHERE is_result AND thread IS NOT NULL
    GROUP BY thread
)
SELECT
    request,                -- The attempt.
    packet,                 -- The packet.
    first_seq AS seq,       -- The event that planned it.
    agent,                  -- The role.
    runner,                 -- The runner.
    model,                  -- The model.
    second_model,           -- The model of the packet's second agent, or its runner if that named none.
    outcome,                -- `proven`, `tested`, `untested`, `revised`, `unverified`, `idle`, `held`, `failed`, `rejected`, `reverted`, `waiting`, `stopped` or `unfinished`.
    outcome NOT IN ('waiting', 'stopped', 'unfinished')
        AS judged,          -- The outcome says something of the agent: it is not `waiting`, `stopped` or `unfinished`.
    outcome IN ('proven', 'tested', 'untested')
        AS verified,        -- Charter's own checks passed on its work, which stands as the agent gave it.
    if(verified, coalesce(result.proof, 'none'), NULL)
        AS proof,           -- For verified work: `hidden_test`, `independent_test`, `given_test`, `own_test` or `none`.
    judged AND row_number() OVER (PARTITION BY packet, judged ORDER BY first_seq) = 1
        AS first_attempt,   -- It is the packet's first attempt that is `judged`.
    coalesce(first_seq > original.seq AND packet <> original.packet, false)
        AS repair,          -- It is at a revision of work that an agent had finished.
    if(repair, original.who, {agent: agent, runner: runner, model: model})
        AS charged_to,      -- The `agent`, `runner` and `model` of the work that it repairs, or else its own.
    is_result AND if(thread IS NULL, phase = 'DONE' AND result.verified, stands AND first_seq = last_result_seq)
        AS accepted,        -- It ended a change, with any revisions, that is verified and that nobody has turned down.
    revises,                -- The packet that this one is a revision of.
    complexity,             -- The packet's complexity.
    coalesce(labels, [])
        AS labels,          -- The packet's labels.
    status,                 -- As in `requests`.
    claimed,                -- What the agent said: `done`, `failed` or `blocked`.
    started_at,             -- When the runner started.
    ended_at,               -- When the attempt was closed, or if it is `unfinished`, when an agent last ended.
    cost_usd,               -- The agent's cost in US dollars. Null when unknown.
    spent_usd,              -- The known cost of the agent, its reviewers and its second agent.
    (cost_usd IS NULL)::BIGINT + others_unknown
        AS unknown_cost     -- How many of those have a cost that is not known.
FROM sorted LEFT JOIN changes USING (thread) LEFT JOIN results USING (thread)
ORDER BY seq;
