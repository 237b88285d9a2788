-- One row for each attempt by an agent that has ended, with what its work came to.
CREATE VIEW outcomes AS
WITH facts AS (
    SELECT
        request AS id,
        arg_max(files_changed = 0 OR idle IS TRUE, seq) FILTER (type = 'tree.recorded') AS changed_nothing,
        arg_max_null(cause, seq) FILTER (phase = 'BLOCKED') AS blocked_for,
        arg_max(len(verdict.held_tests) > 0, seq) FILTER (type = 'result.recorded') AS has_held_tests,
        arg_max(list_bool_or([cardinality(each.approvers) < each."count" FOR each IN tallies]), seq)
            FILTER (type = 'approvals.counted') AS lacks_approvals,
        bool_or(asked_for_proof) AS was_asked_for_proof,
        bool_or(type = 'landing.finished' AND revert OR already_reverted) AS was_reverted
    FROM raw.log
    WHERE request IS NOT NULL
    GROUP BY request
), revisions AS (
    SELECT packet, sum(if(dropped, -1, 1)) AS standing FROM raw.log WHERE type = 'packet.revised' GROUP BY packet
), sorted AS (
    SELECT
        r.*, p.complexity, p.active, p.proof, p.revises, standing,
        -- The first line that fits decides.
        CASE
            WHEN r.status IN ('interrupted', 'cancelled') THEN 'stopped'
            WHEN r.status = 'blocked' AND blocked_for IS DISTINCT FROM 'protected' THEN 'waiting'
            WHEN r.status = 'blocked' AND lacks_approvals AND has_held_tests IS NOT TRUE THEN 'waiting'
            WHEN r.status = 'blocked' THEN 'held'
            WHEN was_reverted THEN 'reverted'
            WHEN r.status = 'done' AND (p.rejected OR r.id IS DISTINCT FROM p.result_request) THEN 'rejected'
            WHEN r.status = 'done' AND p.verified THEN if(p.proof <> 'none', 'proven', 'unproven')
            WHEN changed_nothing AND r.claim.status = 'done'
                AND coalesce(p.expected_output.type, 'files') IN ('files', 'pr') THEN 'idle'
            WHEN r.status = 'done' THEN 'unverified'
            WHEN was_asked_for_proof THEN 'waiting'
            ELSE 'failed'
        END AS outcome,
        outcome NOT IN ('stopped', 'waiting') AS judged
    FROM requests AS r
    JOIN packets AS p ON p.id = r.packet
    LEFT JOIN facts ON facts.id = r.id
    LEFT JOIN revisions ON revisions.packet = r.packet
    WHERE r.by_agent AND r.status NOT IN ('planned', 'running')
)
SELECT
    id AS request,          -- The attempt.
    packet,                 -- The packet.
    agent,                  -- The role.
    runner,                 -- The runner.
    model,                  -- The model.
    outcome,                -- `proven`, `unproven`, `unverified`, `idle`, `held`, `failed`, `rejected`, `reverted`, `waiting` or `stopped`.
    judged,                 -- The outcome says something of the agent: it is neither `waiting` nor `stopped`.
    outcome IN ('proven', 'unproven')
        AS verified,        -- It is the result of a packet that is `verified` now.
    if(verified, coalesce(proof, 'none'), NULL)
        AS proof,           -- For verified work: `hidden_test`, `given_test`, `own_test` or `none`.
    judged AND seq = min(seq) FILTER (judged) OVER (PARTITION BY packet)
        AS first_try,       -- It is the packet's first attempt that is `judged`.
    judged AND seq = max(seq) FILTER (judged) OVER (PARTITION BY packet, agent, runner, model)
        AS last_try,        -- It is the last such attempt at the packet by this agent, runner and model.
    status = 'done' AND outcome <> 'idle' AND coalesce(standing, 0) > 0
        AS revised,         -- A reviewer sent the finished work back with `charter revise`.
    revises,                -- The packet that this one is a revision of.
    complexity,             -- The packet's complexity.
    active,                 -- The packet is queued, claimed or running.
    status,                 -- As in `requests`.
    first_attempt,          -- As in `requests`. Unlike `first_try`, it passes over an attempt that was held.
    claim.status AS claimed, -- What the agent said: `done`, `failed` or `blocked`.
    checks_passed,          -- Whether every required check passed. Null if none ran.
    started_at,             -- When the runner started.
    ended_at,               -- When the attempt was closed.
    cost_usd,               -- The agent's cost in US dollars. Null when unknown.
    coalesce(cost_usd + review_cost_usd, cost_usd, review_cost_usd)
        AS spent_usd        -- The known cost of the agent and its reviewers.
FROM sorted
ORDER BY seq;
