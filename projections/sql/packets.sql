-- One row for each packet, as it stands.
CREATE VIEW packets AS
-- One pass and one last join, since DuckDB then skips all that a query does not use. With two, it keeps the first.
-- `arg_max` gives the latest value that is set. `arg_max_null` gives that of the latest event, so a retry, which has no
-- verdict or commit, clears them.
WITH folded AS NOT MATERIALIZED (
    SELECT
        packet AS id,
        min(seq) FILTER (type = 'packet.created') AS seq,
        min(coalesce(created_at, happened)) FILTER (type = 'packet.created') AS created_at,
        arg_max(happened, seq) FILTER (type NOT LIKE 'spec.%') AS updated_at,
        any_value(invoked_by) AS invoked_by,
        any_value(key) AS key,
        any_value(source) AS source,
        any_value(revises) AS revises,
        any_value(comments) AS comments,
        list({seq: seq, id: revision, dropped: dropped IS TRUE}) FILTER (type = 'packet.revised') AS revised,
        coalesce(max(seq) FILTER (phase = 'CANCELLED'), 0) AS cancelled_seq,
        coalesce(arg_max_null(answered_by, seq) FILTER (phase = 'CANCELLED'), []) AS answered_by,
        arg_max(work, seq) AS work,
        arg_max_null(work_parent, seq) FILTER (type IN ('packet.created', 'packet.edited')) AS parent_id,
        arg_max(work_agent, seq) AS agent,
        arg_max(priority, seq) AS priority,
        arg_max(complexity, seq) AS complexity,
        arg_max(after, seq) AS after,
        arg_max(labels, seq) AS labels,
        arg_max_null(work_blob, seq) FILTER (type IN ('packet.created', 'packet.edited')) AS work_blob,

        arg_max(phase, seq) AS phase,
        arg_max(coalesce(reason, 'created'), seq) FILTER (phase IS NOT NULL) AS reason,
        arg_max_null(cause, seq) FILTER (phase IS NOT NULL) AS cause,
        arg_max(fix_iteration, seq) AS fixes,
        arg_max(happened, seq) FILTER (type = 'packet.phase_changed') AS moved_at,
        max(seq) FILTER (phase IS NOT NULL) AS phase_seq,
        max(seq) FILTER (type = 'packet.retried') AS retried_seq,
        arg_max(phase, seq) FILTER (phase <> 'CANCELLED') AS phase_before_cancel,
        arg_max_null(owner, seq) FILTER (
            type IN ('packet.claimed', 'packet.released')
            OR phase NOT IN ('ACCEPTED', 'EXECUTING', 'VERIFYING', 'FIXING')
        ) AS owner,

        list_sort(list({seq: seq, id: request}) FILTER (type = 'request.planned')) AS planned,
        list_unique(list(request) FILTER (type = 'request.started' AND runner <> 'manual')) AS started,
        sum(cost_usd) AS cost_usd,
        arg_max_null(model, seq) FILTER (type = 'request.started' OR type = 'request.exited' AND model <> '') AS model,

        arg_max_null(verdict, seq) FILTER (type IN ('result.recorded', 'packet.retried')) AS verdict,
        arg_max_null(result_verified, seq) FILTER (type IN ('result.recorded', 'packet.retried')) AS checked,
        arg_max_null(request, seq) FILTER (type IN ('result.recorded', 'packet.retried')) AS result_request,
        arg_max_null(holds, seq)
            FILTER (type IN ('packet.rechecked', 'result.recorded', 'packet.retried')) AS recheck_holds,
        arg_max(type = 'landing.started', seq)
            FILTER (type IN ('landing.started', 'landing.finished', 'landing.abandoned')) AS landing,
        arg_max_null(branch, seq)
            FILTER (type IN ('branch.published', 'landing.finished', 'packet.retried')) AS published_branch,
        arg_max_null(if(url IS NULL, NULL, {
            url: url, state: state, approved_by: coalesce(approved_by, []), merged_by: merged_by,
            ejected: coalesce(ejected, false)
        }), seq) FILTER (type IN ('pull_request.seen', 'packet.retried')) AS pull_request,
        arg_max_null("commit", seq)
            FILTER (type IN ('branch.published', 'landing.finished', 'packet.retried') AND revert IS NULL) AS "commit",
        arg_max(type <> 'packet.retried', seq) FILTER (
            type IN ('packet.retried', 'packet.kept') OR (type = 'landing.finished' AND revert) OR already_reverted
        ) AS reverted_or_kept,
        arg_max(type = 'commit.picked', seq) FILTER (type IN ('commit.picked', 'packet.retried')) AS taken,
        arg_max(type = 'packet.lost' AND found IS NOT TRUE, seq)
            FILTER (type IN ('packet.lost', 'packet.retried') OR subject = 'work') AS lost,
        arg_max_null(if(subject IS NULL, commands, NULL), seq)
            FILTER (type = 'packet.commands_held' OR subject = 'commands') AS held,
        arg_max_null(if(subject = 'work', coalesce(
            coalesce(key_owner || ', with ', '') || 'the key ' || raw.key_of(signature), nullif(person.email, ''), actor
        ), NULL), seq) FILTER (type = 'packet.retried' OR subject = 'work') AS signed_off_by
    FROM raw.log
    WHERE packet IS NOT NULL
    GROUP BY packet
), waits AS (
    SELECT waiter AS id, true AS unsettled
    FROM (SELECT id AS waiter, unnest(after) AS id FROM folded) JOIN folded USING (id)
    WHERE phase <> 'DONE' OR published_branch IS NOT NULL
), cancelled_children AS (
    SELECT parent_id AS id, phase_seq AS child_cancelled_seq FROM folded WHERE phase = 'CANCELLED'
), from_others AS (
    SELECT id, bool_or(unsettled) AS unsettled, max(child_cancelled_seq) AS child_cancelled_seq
    FROM (FROM waits UNION ALL BY NAME FROM cancelled_children)
    GROUP BY id
)
SELECT
    id,                     -- `wp-` and 8 hex digits.
    seq,                    -- The event that created it.
    work.instruction,       -- What to do. With a `work_blob`, only its start.
    coalesce(work.title, verdict.title)
        AS title,           -- The subject of its commit, if its author or its agent gave one.
    coalesce(labels, [])
        AS labels,          -- What kind of work it is.
    phase,                  -- PENDING, ACCEPTED, EXECUTING, VERIFYING, FIXING, DONE, FAILED, BLOCKED or CANCELLED.
    CASE
        WHEN phase = 'PENDING' THEN 'queued'
        WHEN phase = 'ACCEPTED' THEN 'claimed'
        WHEN phase IN ('EXECUTING', 'VERIFYING', 'FIXING') THEN 'running'
        ELSE lower(phase)
    END AS status,          -- `queued`, `claimed`, `running`, `done`, `failed`, `blocked` or `cancelled`.
    CASE
        WHEN phase IN ('EXECUTING', 'VERIFYING', 'FIXING') THEN 'in_progress'
        WHEN phase = 'CANCELLED' THEN 'failed'
        ELSE lower(phase)
    END AS legacy_status,   -- `pending`, `accepted`, `in_progress`, `done`, `failed` or `blocked`.
    phase NOT IN ('DONE', 'FAILED', 'BLOCKED', 'CANCELLED')
        AS active,          -- It is queued, claimed or running.
    reason,                 -- Why it entered this phase.
    cause,                  -- What a BLOCKED packet waits for.
    phase = 'PENDING' AND unsettled IS NULL
        AS ready,           -- It is queued, and all in `after` are DONE and landed.
    phase = 'DONE' AND checked IS TRUE
        AS verified,        -- It is DONE, and Charter's own checks passed on its files.
    verdict.unverified_reason, -- Why a result is not verified.
    recheck_holds,          -- Whether the last `charter recheck` agreed. Null if there was none.
    phase = 'CANCELLED' AND phase_before_cancel IS NOT DISTINCT FROM 'DONE'
        AS rejected,        -- A person cancelled it after it was DONE.
    CASE phase
        WHEN 'DONE' THEN recheck_holds IS FALSE OR published_branch IS NOT NULL OR lost IS TRUE OR (
            result_request IS NOT NULL AND checked IS NOT TRUE AND verdict.manual IS NOT TRUE
            AND signed_off_by IS NULL AND taken IS NOT TRUE AND NOT is_answered
        )
        WHEN 'BLOCKED' THEN cause IS DISTINCT FROM 'children'
            OR coalesce(child_cancelled_seq, 0) > if(retried_seq > phase_seq, retried_seq, 0)
        WHEN 'CANCELLED' THEN landing IS TRUE OR (
            "commit" IS NOT NULL AND published_branch IS NULL AND reverted_or_kept IS NOT TRUE
            AND lost IS NOT TRUE AND NOT is_answered
        )
        ELSE phase = 'FAILED'
    END AS needs_person,    -- It will not move on, or should not be trusted, until a person looks.
    agent,                  -- The role that it is for.
    model,                  -- The model of its latest attempt.
    priority,               -- `P0`, `P1` or `P2`.
    complexity,             -- `simple`, `medium` or `complex`.
    invoked_by,             -- Who asked for it.
    created_at,             -- When it was created, or for an import, when its source says so.
    updated_at,             -- The time of its last event.
    if(phase = 'DONE', moved_at, NULL)
        AS done_at,         -- When it became DONE. Null in any other phase, or if it was imported as DONE.
    if(phase = 'FAILED', moved_at, NULL)
        AS failed_at,       -- The same for FAILED.
    coalesce(started, 0)::BIGINT
        AS attempts,        -- How many of its requests an agent worked on, across retries.
    coalesce(fixes, 0)
        AS fix_iteration,   -- Failed attempts since the last retry.
    cost_usd,               -- The known cost of its attempts, reviews and second opinions. Null if none is known.
    [each.id FOR each IN coalesce(planned, [])]
        AS requests,        -- Its requests, oldest first.
    after,                  -- The packets that it depends on.
    work.parent,            -- The packet that it is a part or a follow-up of.
    revises,                -- The packet whose finished work it is to change.
    coalesce(comments, [])
        AS comments,        -- For a revision, what the reviewer said of each `file` and `line`.
    work.specs,             -- The spec documents and sections that it names.
    work.success_criteria,  -- What must be true in the end.
    work.test_command,      -- Its test.
    work.verification_spec, -- Its other checks.
    work.protected,         -- More files that its agent must not change.
    work.prove,             -- Its own setting for proofs, if it has one.
    work.second_opinion,    -- Its own setting for a second opinion, if it has one.
    work.may_change,        -- Patterns of the tests that it is meant to change or remove.
    work.hidden_blob,       -- Its hidden tests.
    work.timeout_minutes,   -- The limit on each attempt.
    work.context,           -- Files, directories, references and notes.
    work.expected_output,   -- The type and description of the deliverable.
    work_blob,              -- For a long packet, JSON with the whole `instruction`, `notes` and `description`.
    result_request,         -- The request that gave its result. A retry clears the result.
    verdict.summary,        -- The result in short.
    verdict.text_blob
        AS result_blob,     -- The whole text of a long result.
    verdict.manual,         -- A person closed it by hand.
    verdict.output_files,   -- The files of the result.
    verdict.criteria_met,   -- Each criterion of the result: true, false, or null if nothing confirmed it.
    verdict.confirmed_by,   -- Who or what confirmed each criterion.
    if(phase = 'DONE', verdict.proof, NULL)
        AS proof,           -- `hidden_test`, `independent_test`, `given_test`, `own_test` or `none`. Null until it is DONE.
    if(phase = 'DONE', verdict.proof_reason, NULL)
        AS proof_reason,    -- The same in words.
    if(phase = 'DONE', verdict.proving_tests, NULL)
        AS proving_tests,   -- The tests that fail without the change and pass with it.
    verdict.second_opinion
        AS opinion,         -- The `outcome` of a second opinion on its result, with its `tests` or `reason`.
    verdict.criteria_tests, -- The tests that its agent named for each criterion, and that ran and passed.
    verdict.requirements,   -- Each part of the spec that it was to build, with the linked `tests` that passed.
    verdict.exit_code_only, -- The required test checks that reported no tests.
    verdict.uncovered_files, -- Changed source that no check covers.
    verdict.same_behaviour, -- Its agent said that the change keeps behaviour as it is.
    verdict.changed_tests,  -- Its agent's reason for changing or removing tests.
    verdict.checked_in,     -- Where its checks ran: `clean_tree`, `checkout` or `beside_ignored_files`.
    verdict.sandbox,        -- The sandbox that they really ran in: `off`, `auto` or `strict`.
    verdict.tree,           -- The git tree of the result.
    verdict.checked_tree,   -- In a batch, the last packet's tree, on which the checks ran. Otherwise null.
    "commit",               -- The commit that landed or was published.
    published_branch,       -- The branch that is out for review and not yet merged.
    pull_request,           -- Its `url` and `state`, who it was `approved_by` and `merged_by`, and if a queue `ejected` it.
    signed_off_by,          -- Who approved the finished work. For a signed approval, the key and its owner if known.
    coalesce(held, [])
        AS held_commands,   -- Commands that wait for `charter approve`.
    owner,                  -- Who holds its claim.
    key,                    -- The key that makes adding it repeatable.
    source                  -- The tool, id and scope that it was imported from.
FROM (
    -- A revision answers the work if it was unfinished at the last cancellation or came after it, and was not dropped.
    SELECT *, len([
        asked FOR asked IN coalesce(revised, []) IF NOT asked.dropped
        AND (asked.seq > cancelled_seq OR list_contains(answered_by, asked.id))
        AND len([later FOR later IN revised IF later.dropped AND later.id = asked.id AND later.seq > asked.seq]) = 0
    ]) > 0 AS is_answered
    FROM folded ORDER BY seq
) LEFT JOIN from_others USING (id);
