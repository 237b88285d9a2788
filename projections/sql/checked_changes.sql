-- One row for each verdict of `charter check`, which judges a change that no packet made.
CREATE VIEW checked_changes AS
SELECT
    seq,                    -- The event.
    happened AS ts,         -- When it was judged.
    actor,                  -- Who asked.
    client,                 -- The coding client whose hook asked, if one did.
    session,                -- That client's id for the conversation.
    outcome,                -- `pass`, `fix` or `hold`.
    verified,               -- Charter's own checks passed on its files.
    proof,                  -- `given_test`, `own_test` or `none`, as in `packets`.
    coalesce(proving_tests, [])
        AS proving_tests,   -- The tests that fail without the change and pass with it.
    coalesce(findings, [])
        AS findings,        -- The `kind`, `message`, `file` and `line` of each finding.
    coalesce(checks, [])
        AS checks,          -- Each run of a check, with fields as in the view `checks`.
    "commit",               -- The commit that was judged. Null for uncommitted files.
    tree,                   -- The git tree that was judged.
    base_tree               -- The tree that the change starts from.
FROM raw.log
WHERE type = 'change.checked';
