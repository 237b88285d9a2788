-- One row for each time that Charter moved a branch for a packet, or set out to.
CREATE VIEW landings AS
WITH steps AS (
    SELECT
        *,
        lag(if(type = 'landing.started', {
            began: happened, target: target, "commit": "commit", old_commit: old_commit, revert: revert, run: run
        }, NULL)) OVER life AS intent,
        lead(type) OVER life AS next_type,
        min(happened) FILTER (type = 'branch.published') OVER (PARTITION BY request) AS published,
        max(seq) FILTER (type = 'landing.finished' AND revert OR already_reverted) OVER (PARTITION BY request) AS revert_seq
    FROM raw.log
    WHERE type IN ('landing.started', 'landing.finished', 'landing.abandoned', 'branch.published', 'commit.picked')
    WINDOW life AS (PARTITION BY packet, type LIKE 'landing.%' ORDER BY seq)
)
SELECT
    seq,                    -- The event that settled it, or that began it if it is `pending`.
    happened AS ts,         -- The time of that event.
    packet,                 -- The packet.
    request,                -- The request whose work it is.
    CASE
        WHEN type = 'branch.published' THEN 'publish'
        WHEN type = 'commit.picked' THEN 'pick'
        WHEN revert OR intent.revert OR already_reverted THEN 'revert'
        ELSE 'land'
    END AS action,          -- `land`, `revert`, `publish` for a branch sent for review, or `pick` for `charter land`.
    CASE type WHEN 'landing.started' THEN 'pending' WHEN 'landing.abandoned' THEN 'abandoned' ELSE 'done' END
        AS outcome,         -- `done`, `abandoned` or `pending`. A `pick` is recorded just before its branch moves.
    coalesce(target, branch, intent.target)
        AS branch,          -- The branch.
    coalesce("commit", intent."commit")
        AS "commit",        -- The commit that it was to have.
    coalesce(old_commit, intent.old_commit)
        AS old_commit,      -- The commit that it had. Null unless Charter itself landed or reverted.
    action = 'land' AND type = 'landing.finished' AND seq < coalesce(revert_seq, 0)
        AS reverted,        -- It landed, and a rejection took it out again.
    reason,                 -- Why it was abandoned.
    coalesce(run, intent.run)
        AS run,             -- The run that did it, if any.
    if(action = 'land' AND type = 'landing.finished', epoch(happened) - epoch(published), NULL)
        AS review_seconds   -- For a published branch, the time until Charter saw it merged.
FROM steps
WHERE type <> 'landing.started' OR next_type IS NULL;
