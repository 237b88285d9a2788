-- One row for each attempt at a packet, whether or not it ran.
CREATE VIEW requests AS
WITH folded AS (
    SELECT
        request AS id,
        any_value(packet) AS packet,
        min(seq) FILTER (type = 'request.planned') AS seq,
        arg_min(happened, seq) AS created_at,
        any_value(attempt) FILTER (type = 'request.planned') AS attempt,
        any_value(agent) FILTER (type = 'request.planned') AS agent,
        any_value(prompt_blob) FILTER (type = 'request.planned') AS prompt_blob,
        any_value(pins) FILTER (type = 'request.planned') AS pinned,
        arg_max(coalesce(status, 'running'), seq) FILTER (type IN ('request.started', 'request.closed')) AS last_status,
        arg_max_null(branch, seq) FILTER (type = 'workspace.prepared') AS branch,
        arg_max(happened, seq) FILTER (type = 'request.started') AS started_at,
        arg_max(runner, seq) FILTER (type = 'request.started') AS runner,
        arg_max_null(run, seq) FILTER (type = 'request.started') AS run,
        arg_max_null(model, seq) FILTER (type = 'request.started') AS asked_model,
        arg_max(claim, seq) AS claim,
        arg_max_null(model, seq) FILTER (type = 'request.exited') AS used_model,
        arg_max(usage, seq) FILTER (type = 'request.exited') AS used,
        arg_max_null(cost_usd, seq) FILTER (type = 'request.exited') AS cost_usd,
        arg_max({exit_code: exit_code, duration_ms: duration_ms, session: session}, seq)
            FILTER (type = 'request.exited') AS exited,
        arg_max_null(usage_is_partial, seq) FILTER (type = 'request.exited') AS used_more,
        arg_max_null(denied, seq) FILTER (type = 'request.exited') AS refused,
        arg_max({stdout_blob: stdout_blob, stderr_blob: stderr_blob, output_blob: output_blob}, seq)
            FILTER (type = 'request.exited') AS printed,
        arg_max({tree: tree, files_changed: files_changed, diff_blob: diff_blob}, seq)
            FILTER (type = 'tree.recorded') AS recorded,
        max(seq) FILTER (type = 'tree.recorded') AS tree_seq,
        list_sort(list({seq: seq, retry: "check".retry, required: "check".required, passed: "check".passed})
            FILTER (purpose = 'verdict')) AS runs,
        sum(cost_usd) FILTER (type = 'review.recorded') AS review_cost_usd,
        sum(cost_usd) FILTER (type = 'second.attempted') AS second_cost_usd,
        arg_max(reason, seq) FILTER (type = 'request.closed') AS reason,
        arg_max(happened, seq) FILTER (type = 'request.closed') AS ended_at
    FROM raw.log
    WHERE request IS NOT NULL
    GROUP BY request
)
SELECT
    id,                     -- `rq-` and 8 hex digits.
    packet,                 -- The packet.
    seq,                    -- The event that planned it.
    attempt,                -- Its number in the packet's fix loop, from 1. A retry starts again.
    coalesce(last_status, 'planned')
        AS status,          -- `planned`, `running`, `done`, `failed`, `blocked`, `interrupted` or `cancelled`.
    reason,                 -- Why it ended so.
    coalesce(runner <> 'manual', false)
        AS by_agent,        -- An agent worked on it. False if it never started, or a person closed the packet by hand.
    agent,                  -- The role.
    runner,                 -- The runner. Null if it never started.
    coalesce(nullif(used_model, ''), asked_model)
        AS model,           -- The model that the runner reported, or else the one asked for.
    run,                    -- The `charter agent --exec` that ran it.
    exited.session,         -- The runner's own id for the conversation.
    created_at,             -- When it was planned.
    started_at,             -- When the runner started.
    ended_at,               -- When it was closed.
    exited.duration_ms,     -- How long the agent's process ran.
    exited.exit_code,       -- The agent's exit code.
    claim,                  -- What the agent said: its `status`, `title`, `same_behaviour`, `changed_tests` and so on.
    claim.summary
        AS result_text,     -- The agent's report. A long one is cut short, and is whole in `claim.text_blob`.
    list_bool_and([
        each.passed FOR each, i IN runs IF each.required AND each.seq > coalesce(tree_seq, 0)
            AND coalesce(runs[i + 1].retry, 0) = 0
    ]) AS checks_passed,    -- Whether every required check passed. Null if none ran.
    coalesce(used, struct_update(used, cost_basis := 'unknown'))
        AS usage,           -- The next six columns as one value, as in the JSON.
    used.input_tokens,      -- Fresh input tokens, without cached ones.
    used.cache_read_tokens, -- Tokens read from the model's cache.
    used.cache_write_tokens, -- Tokens written to the model's cache.
    used.output_tokens,     -- Output tokens.
    cost_usd,               -- The agent's cost in US dollars. Null, never 0, when unknown.
    coalesce(used.cost_basis, 'unknown')
        AS cost_basis,      -- `reported`, `price_table` or `unknown`.
    review_cost_usd,        -- The known cost of reviewers, which `cost_usd` leaves out.
    second_cost_usd,        -- The same for a second agent.
    [concat_ws('#', pin.spec, pin.section) FOR pin IN coalesce(pinned, [])]
        AS spec_ids,        -- The spec documents and sections in the prompt.
    coalesce(pinned, [])
        AS pins,            -- The version and text blob of each.
    recorded.tree,          -- The git tree that the attempt left.
    recorded.files_changed, -- How many files differ from those without this packet's work.
    branch,                 -- The branch of its worktree.
    prompt_blob
        AS prompt_sha256,   -- The prompt's blob.
    recorded.diff_blob,     -- The diff.
    printed.output_blob,    -- The agent's final message.
    printed.stdout_blob,    -- The runner's standard output.
    printed.stderr_blob,    -- The runner's standard error.
    coalesce(used_more, false)
        AS usage_is_partial, -- The runner left some tokens and cost out, such as those of its subagents.
    coalesce(refused, [])
        AS denied           -- The permissions that the agent was refused.
FROM folded
ORDER BY seq;
