-- The same tables as `../sqlite/0002.sql`, whose comments explain them.

ALTER TABLE quotes ADD COLUMN packed BYTEA;
ALTER TABLE evidence ADD COLUMN packed BYTEA;
ALTER TABLE attempts ADD COLUMN packed BYTEA;

CREATE TABLE spending (
    mandate_id TEXT COLLATE "C" PRIMARY KEY,
    uses       BIGINT NOT NULL,
    amount     BIGINT NOT NULL,
    last_at    BIGINT NOT NULL
);

ALTER TABLE ledger RENAME COLUMN subtrees TO tree_nodes;

CREATE INDEX outbox_by_receiver ON outbox (url, due_at);

CREATE TABLE handoffs (
    id        TEXT COLLATE "C" PRIMARY KEY,
    quote_id  TEXT COLLATE "C" NOT NULL,
    opened_at BIGINT NOT NULL,
    poll_at   BIGINT,
    purge_at  BIGINT,
    body      TEXT COLLATE "C" NOT NULL
);
CREATE INDEX handoffs_by_quote ON handoffs (quote_id, opened_at);
CREATE INDEX handoffs_to_poll ON handoffs (poll_at) WHERE poll_at IS NOT NULL;
CREATE INDEX handoffs_by_age ON handoffs (purge_at) WHERE purge_at IS NOT NULL;
CREATE UNIQUE INDEX one_page_per_checkout ON handoffs (quote_id) WHERE poll_at IS NOT NULL;

ALTER TABLE stock ADD COLUMN baseline TEXT COLLATE "C";

CREATE TABLE stock_sales (
    quote_id TEXT COLLATE "C" NOT NULL,
    item_id  TEXT COLLATE "C" NOT NULL,
    units    BIGINT NOT NULL,
    heard_at BIGINT NOT NULL,
    PRIMARY KEY (quote_id, item_id)
);
CREATE INDEX stock_sales_by_item ON stock_sales (item_id, heard_at);

CREATE TABLE orders (
    at       BIGINT NOT NULL,
    quote_id TEXT COLLATE "C" NOT NULL,
    state    TEXT COLLATE "C" NOT NULL,
    email    TEXT COLLATE "C",
    PRIMARY KEY (at, quote_id)
);
CREATE INDEX orders_by_state ON orders (state, at, quote_id);
CREATE INDEX orders_by_email ON orders (email, at, quote_id) WHERE email IS NOT NULL;

CREATE TABLE sign_ins (
    id         TEXT COLLATE "C" PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    operator   TEXT COLLATE "C" NOT NULL
);

CREATE TABLE bookings (
    id         TEXT COLLATE "C" PRIMARY KEY,
    live_quote TEXT COLLATE "C",
    due_at     BIGINT,
    body       TEXT COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX one_booking_per_checkout ON bookings (live_quote) WHERE live_quote IS NOT NULL;
CREATE INDEX bookings_due ON bookings (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE witnessed (
    size BIGINT PRIMARY KEY,
    hour BIGINT NOT NULL,
    note TEXT COLLATE "C" NOT NULL
);
CREATE INDEX witnessed_by_hour ON witnessed (hour);
