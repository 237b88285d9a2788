-- One row for each approval that a person gave.
CREATE VIEW approvals AS
WITH history AS (
    SELECT
        *,
        any_value(person.email) FILTER (type = 'packet.created') OVER so_far AS creator,
        arg_max(happened, seq) FILTER (phase IS NOT NULL) OVER so_far AS phase_began
    FROM raw.log
    WHERE type IN ('packet.created', 'packet.phase_changed', 'packet.approved', 'commit.approved')
        AND (packet IS NULL OR packet IN (SELECT packet FROM raw.log WHERE type = 'packet.approved'))
    WINDOW so_far AS (PARTITION BY packet ORDER BY seq)
)
SELECT
    seq,                    -- The event.
    happened AS ts,         -- When it was given.
    packet,                 -- The packet. Null for a commit that no packet made.
    if(type = 'commit.approved', 'commit', subject)
        AS subject,         -- Held `commands` or a held `tree`, finished `work`, or a `commit` after the fact.
    coalesce(coalesce(key_owner || ', with ', '') || 'the key ' || raw.key_of(signature), nullif(person.email, ''), actor)
        AS approved_by,     -- Who gave it. For a signed approval, the key and its owner if known.
    signature IS NOT NULL
        AS signed,          -- It carries a signature. Only `verify` and `audit` check that signature.
    raw.key_of(signature)
        AS key,             -- The fingerprint of the key that signed it.
    key_owner,              -- The key's name in the allowed signers, if it was known.
    person.email,           -- The git identity at the keyboard, which is self-declared.
    creator AS requester,   -- The git identity that added the packet, which is self-declared too.
    reason,                 -- What the approver said.
    tree,                   -- The git tree that was approved.
    base_tree,              -- For a signed approval, the tree that the change starts from.
    coalesce(commands, [])
        AS commands,        -- The commands that were released.
    if(happened < phase_began, 0, epoch(happened) - epoch(phase_began))
        AS waited_seconds,  -- How long the packet had been in its phase.
    "commit",               -- For the subject `commit`, that commit.
    coalesce("second", false)
        AS "second"         -- The person took the second agent's work in place of the first's.
FROM history
WHERE type IN ('packet.approved', 'commit.approved');
