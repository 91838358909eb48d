-- Times are Unix milliseconds, and amounts are minor units.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE signers (
    kid       TEXT NOT NULL,
    issued_at INTEGER NOT NULL,
    document  TEXT NOT NULL,
    PRIMARY KEY (kid, issued_at)
);

-- `entry` is the record. The other columns are copies to search by, and
-- `subtrees` holds the Merkle hashes of the complete subtrees that end here.
CREATE TABLE ledger (
    seq            INTEGER PRIMARY KEY,
    type           TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    request_id     TEXT,
    quote_id       TEXT,
    reason         TEXT,
    exercise       TEXT,
    subtrees       BLOB NOT NULL,
    entry          TEXT NOT NULL
);
CREATE INDEX ledger_by_type ON ledger (type, seq);
CREATE INDEX ledger_by_correlation ON ledger (correlation_id, seq);
CREATE INDEX ledger_by_request ON ledger (request_id, seq) WHERE request_id IS NOT NULL;
CREATE INDEX ledger_by_quote ON ledger (quote_id, seq) WHERE quote_id IS NOT NULL;
CREATE INDEX ledger_by_reason ON ledger (reason, seq) WHERE reason IS NOT NULL;
CREATE INDEX ledger_by_exercise ON ledger (exercise, seq) WHERE exercise IS NOT NULL;

CREATE TABLE quotes (
    id         TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    buyer      TEXT,
    jws        TEXT NOT NULL
);

-- `charge` is the exact request for the rail. It can hold a credential, so it is cleared once settled.
CREATE TABLE attempts (
    id           TEXT PRIMARY KEY,
    quote_id     TEXT NOT NULL,
    state        TEXT NOT NULL,
    at           INTEGER NOT NULL,
    closing      TEXT,
    lease_holder TEXT NOT NULL,
    lease_until  INTEGER NOT NULL,
    resumes      INTEGER NOT NULL,
    payment_id   TEXT,
    terms        TEXT NOT NULL,
    charge       TEXT,
    outcome      TEXT
);
CREATE INDEX attempts_by_quote ON attempts (quote_id);
CREATE INDEX attempts_by_payment ON attempts (payment_id) WHERE payment_id IS NOT NULL;
CREATE INDEX attempts_by_closing ON attempts (closing) WHERE closing IS NOT NULL;
CREATE INDEX attempts_unsettled ON attempts (lease_until) WHERE state = 'reserved';
-- The checks refuse a second sale first. This makes one impossible.
CREATE UNIQUE INDEX one_sale_per_quote ON attempts (quote_id) WHERE state IN ('reserved', 'paid');

CREATE TABLE uses (
    mandate_id TEXT NOT NULL,
    attempt_id TEXT NOT NULL,
    at         INTEGER NOT NULL,
    amount     INTEGER NOT NULL,
    PRIMARY KEY (mandate_id, attempt_id)
) WITHOUT ROWID;

-- Private: mandates as received, for disputes.
CREATE TABLE evidence (
    attempt_id TEXT PRIMARY KEY,
    body       TEXT NOT NULL
);

-- `name` is the operator's id for a refund, or the rail's id for what was done at the rail.
CREATE TABLE reversals (
    attempt_id TEXT NOT NULL,
    name       TEXT NOT NULL,
    at         INTEGER NOT NULL,
    reversal   TEXT NOT NULL,
    PRIMARY KEY (attempt_id, name)
);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE tallies (
    hour    INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    label   TEXT NOT NULL,
    step    INTEGER NOT NULL,
    entries INTEGER NOT NULL,
    amount  INTEGER NOT NULL,
    PRIMARY KEY (hour, kind, label, step)
) WITHOUT ROWID;

-- Private: a UCP checkout and its order, with the buyer's details. `purge_at` is null for one that must be kept.
CREATE TABLE sessions (
    quote_id TEXT PRIMARY KEY,
    purge_at INTEGER,
    body     TEXT NOT NULL
);
CREATE INDEX sessions_by_age ON sessions (purge_at) WHERE purge_at IS NOT NULL;

-- Units that are sold or reserved.
CREATE TABLE stock (
    item_id TEXT PRIMARY KEY,
    taken   INTEGER NOT NULL
) WITHOUT ROWID;

-- Private: UCP's idempotency records. `reply` is null for a completion that reached the rail, or once purged.
CREATE TABLE replies (
    id       TEXT PRIMARY KEY,
    quote_id TEXT NOT NULL,
    purge_at INTEGER,
    request  TEXT NOT NULL,
    reply    TEXT
);
CREATE INDEX replies_by_quote ON replies (quote_id);
CREATE INDEX replies_by_age ON replies (purge_at) WHERE purge_at IS NOT NULL;

-- Private: webhooks that are still to be delivered. An empty `url` is the merchant's own.
CREATE TABLE outbox (
    id       TEXT PRIMARY KEY,
    quote_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    url      TEXT NOT NULL,
    due_at   INTEGER NOT NULL,
    tries    INTEGER NOT NULL,
    body     TEXT NOT NULL
);
CREATE INDEX outbox_by_quote ON outbox (quote_id);
CREATE INDEX outbox_by_time ON outbox (due_at);

CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_no_delete BEFORE DELETE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
