-- One row for each time that a spec document was recorded, renamed or removed.
CREATE VIEW spec_changes AS
WITH RECURSIVE changes AS (
    SELECT seq, happened AS ts, actor, type, spec, old_spec, path, title, version, kind, status, body_blob
    FROM raw.log WHERE type IN ('spec.synced', 'spec.renamed', 'spec.removed')
), holders AS (
    -- The change that an id stands for from each seq on. A rename frees the old id for another document.
    SELECT spec AS id, seq AS since, seq AS change FROM changes
    UNION ALL
    SELECT old_spec, seq, NULL FROM changes WHERE old_spec <> spec
), links AS MATERIALIZED (
    SELECT seq AS later, change AS earlier
    FROM changes ASOF JOIN holders ON id = coalesce(old_spec, spec) AND seq > since
), lineage AS (
    SELECT id, arg_max_null(change, since) AS seq FROM holders GROUP BY id
    UNION ALL
    SELECT id, earlier FROM lineage JOIN links ON later = seq
)
SELECT
    id AS spec,             -- The document's latest id.
    seq,                    -- The event.
    ts,                     -- When it was recorded.
    actor,                  -- Who recorded it.
    type[6:] AS change,     -- `synced`, `renamed` or `removed`.
    changes.spec AS id_then, -- The document's id after this change.
    path,                   -- Its file. Null for a removal.
    title,                  -- Its title. This and the rest are set only for `synced`.
    version,                -- Its version.
    kind,                   -- The kind in its front matter.
    status,                 -- The status in its front matter.
    body_blob               -- The file.
FROM lineage JOIN changes USING (seq);
