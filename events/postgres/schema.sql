-- One ledger's tables, in a schema of its own.

-- One row, which an append locks. It is never updated, so writers get it in the order in which they asked.
-- `lock` holds nothing: locking a row takes the UPDATE privilege on some column.
CREATE TABLE head (
    layout integer NOT NULL,
    lock boolean
);
INSERT INTO head (layout) VALUES (1);

-- The exact bytes of each line, with its LF.
CREATE TABLE events (
    seq bigint PRIMARY KEY CHECK (seq > 0),
    line bytea NOT NULL
);

-- A blob is its parts in order, from 0. Each has 4 MiB but the last, which has less.
CREATE TABLE blobs (
    name text COLLATE "C" NOT NULL,
    part integer NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (name, part)
);

-- A run owns its claims until `expires`, by this server's clock.
CREATE TABLE leases (
    run text PRIMARY KEY,
    host text NOT NULL,
    expires timestamptz NOT NULL
);
