-- The same tables as `../sqlite/0001.sql`, whose comments explain them.

CREATE TABLE settings (
    name  TEXT COLLATE "C" PRIMARY KEY,
    value TEXT COLLATE "C" NOT NULL
);

CREATE TABLE signers (
    kid       TEXT COLLATE "C" NOT NULL,
    issued_at BIGINT NOT NULL,
    document  TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (kid, issued_at)
);

CREATE TABLE ledger (
    seq            BIGINT PRIMARY KEY,
    type           TEXT COLLATE "C" NOT NULL,
    correlation_id TEXT COLLATE "C" NOT NULL,
    request_id     TEXT COLLATE "C",
    quote_id       TEXT COLLATE "C",
    reason         TEXT COLLATE "C",
    exercise       TEXT COLLATE "C",
    subtrees       BYTEA NOT NULL,
    entry          TEXT COLLATE "C" NOT NULL
);
CREATE INDEX ledger_by_type ON ledger (type, seq);
CREATE INDEX ledger_by_correlation ON ledger (correlation_id, seq);
CREATE INDEX ledger_by_request ON ledger (request_id, seq) WHERE request_id IS NOT NULL;
CREATE INDEX ledger_by_quote ON ledger (quote_id, seq) WHERE quote_id IS NOT NULL;
CREATE INDEX ledger_by_reason ON ledger (reason, seq) WHERE reason IS NOT NULL;
CREATE INDEX ledger_by_exercise ON ledger (exercise, seq) WHERE exercise IS NOT NULL;

CREATE TABLE quotes (
    id         TEXT COLLATE "C" PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    buyer      TEXT COLLATE "C",
    jws        TEXT COLLATE "C" NOT NULL
);

CREATE TABLE attempts (
    id           TEXT COLLATE "C" PRIMARY KEY,
    quote_id     TEXT COLLATE "C" NOT NULL,
    state        TEXT COLLATE "C" NOT NULL,
    at           BIGINT NOT NULL,
    closing      TEXT COLLATE "C",
    lease_holder TEXT COLLATE "C" NOT NULL,
    lease_until  BIGINT NOT NULL,
    resumes      BIGINT NOT NULL,
    payment_id   TEXT COLLATE "C",
    terms        TEXT COLLATE "C" NOT NULL,
    charge       TEXT COLLATE "C",
    outcome      TEXT COLLATE "C"
);
CREATE INDEX attempts_by_quote ON attempts (quote_id);
CREATE INDEX attempts_by_payment ON attempts (payment_id) WHERE payment_id IS NOT NULL;
CREATE INDEX attempts_by_closing ON attempts (closing) WHERE closing IS NOT NULL;
CREATE INDEX attempts_unsettled ON attempts (lease_until) WHERE state = 'reserved';
CREATE UNIQUE INDEX one_sale_per_quote ON attempts (quote_id) WHERE state IN ('reserved', 'paid');

CREATE TABLE uses (
    mandate_id TEXT COLLATE "C" NOT NULL,
    attempt_id TEXT COLLATE "C" NOT NULL,
    at         BIGINT NOT NULL,
    amount     BIGINT NOT NULL,
    PRIMARY KEY (mandate_id, attempt_id)
);

CREATE TABLE evidence (
    attempt_id TEXT COLLATE "C" PRIMARY KEY,
    body       TEXT COLLATE "C" NOT NULL
);

CREATE TABLE reversals (
    attempt_id TEXT COLLATE "C" NOT NULL,
    name       TEXT COLLATE "C" NOT NULL,
    at         BIGINT NOT NULL,
    reversal   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (attempt_id, name)
);

CREATE TABLE counters (
    name  TEXT COLLATE "C" PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE tallies (
    hour    BIGINT NOT NULL,
    kind    TEXT COLLATE "C" NOT NULL,
    label   TEXT COLLATE "C" NOT NULL,
    step    BIGINT NOT NULL,
    entries BIGINT NOT NULL,
    amount  BIGINT NOT NULL,
    PRIMARY KEY (hour, kind, label, step)
);

CREATE TABLE sessions (
    quote_id TEXT COLLATE "C" PRIMARY KEY,
    purge_at BIGINT,
    body     TEXT COLLATE "C" NOT NULL
);
CREATE INDEX sessions_by_age ON sessions (purge_at) WHERE purge_at IS NOT NULL;

CREATE TABLE stock (
    item_id TEXT COLLATE "C" PRIMARY KEY,
    taken   BIGINT NOT NULL
);

CREATE TABLE replies (
    id       TEXT COLLATE "C" PRIMARY KEY,
    quote_id TEXT COLLATE "C" NOT NULL,
    purge_at BIGINT,
    request  TEXT COLLATE "C" NOT NULL,
    reply    TEXT COLLATE "C"
);
CREATE INDEX replies_by_quote ON replies (quote_id);
CREATE INDEX replies_by_age ON replies (purge_at) WHERE purge_at IS NOT NULL;

CREATE TABLE outbox (
    id       TEXT COLLATE "C" PRIMARY KEY,
    quote_id TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL,
    url      TEXT COLLATE "C" NOT NULL,
    due_at   BIGINT NOT NULL,
    tries    BIGINT NOT NULL,
    body     TEXT COLLATE "C" NOT NULL
);
CREATE INDEX outbox_by_quote ON outbox (quote_id);
CREATE INDEX outbox_by_time ON outbox (due_at);

CREATE TABLE schema_version (version BIGINT PRIMARY KEY);
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$;
CREATE TRIGGER ledger_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Tokens hardly compress, and trying takes a third of the server's time. A row that fits in a page stays there.
ALTER TABLE evidence ALTER body SET STORAGE EXTERNAL;
ALTER TABLE attempts SET (toast_tuple_target = 8160);
ALTER TABLE quotes SET (toast_tuple_target = 8160);
ALTER TABLE sessions SET (toast_tuple_target = 8160);
ALTER TABLE replies SET (toast_tuple_target = 8160);
