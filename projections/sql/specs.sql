-- One row for each spec document that the log has seen, as last recorded.
CREATE VIEW specs AS
SELECT
    spec AS id,                                 -- Its latest id.
    arg_max(path, seq) AS path,                 -- Its file.
    arg_max(title, seq) AS title,               -- Its title.
    arg_max(version, seq) AS version,           -- Its version, as in the `pins` of `requests`.
    arg_max_null(kind, seq) FILTER (change = 'synced')
        AS kind,                                -- The kind in its front matter.
    arg_max_null(status, seq) FILTER (change = 'synced')
        AS status,                              -- The status in its front matter.
    arg_max(change, seq) FILTER (change <> 'renamed') = 'removed'
        AS removed,                             -- Its file is gone.
    count(DISTINCT version) AS versions,        -- How many versions were recorded.
    min(ts) AS created_at,                      -- When it was first recorded.
    max(ts) AS updated_at,                      -- When it last changed.
    arg_max(body_blob, seq) AS body_blob        -- The file.
FROM spec_changes
GROUP BY spec;
