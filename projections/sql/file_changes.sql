-- One row for each file that an attempt changed. It reads one diff an attempt, so narrow it by packet or request.
CREATE VIEW file_changes AS
WITH recorded AS (
    SELECT
        request, any_value(packet) AS packet, max(seq) AS last_seq, arg_max(happened, seq) AS recorded_at,
        arg_max(tree, seq) AS last_tree, arg_max(diff_blob, seq) AS diff
    FROM raw.log
    WHERE type = 'tree.recorded'
    GROUP BY request
), changed AS (
    SELECT *, unnest(diff_files(diff)) AS file FROM recorded
)
SELECT
    last_seq AS seq,    -- The event that recorded the attempt's last tree.
    recorded_at AS ts,  -- When it was recorded.
    packet,             -- The packet.
    request,            -- The attempt. Each has the packet's whole change so far, so join on `packets.result_request`.
    file.path,          -- The file, from the top of the checkout.
    file.change,        -- `added`, `modified`, `deleted` or `renamed`.
    file.old_path,      -- Its path before a rename.
    if(file.is_binary, NULL, file.added)
        AS lines_added, -- How many lines it gained. Null for a binary file.
    if(file.is_binary, NULL, file.removed)
        AS lines_removed, -- How many lines it lost. Null for a binary file.
    last_tree AS tree,  -- The git tree that the attempt left.
    diff AS diff_blob   -- The attempt's diff. One that was redacted gives no rows.
FROM changed;
