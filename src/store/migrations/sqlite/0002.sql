-- `packed` is the row's long text, compressed by `packing.rs`. Where it is set, the text columns are empty.
ALTER TABLE quotes ADD COLUMN packed BLOB;
ALTER TABLE evidence ADD COLUMN packed BLOB;
-- Of a sale: its `terms` and its `outcome`.
ALTER TABLE attempts ADD COLUMN packed BLOB;

-- What a much-used mandate has paid, reservations aside, so that its uses are not summed again.
CREATE TABLE spending (
    mandate_id TEXT PRIMARY KEY,
    uses       INTEGER NOT NULL,
    amount     INTEGER NOT NULL,
    last_at    INTEGER NOT NULL
) WITHOUT ROWID;

-- An instance of release 0.1 that was left running would not keep those sums. Each of its writes names the old column,
-- so now each fails, before any charge.
ALTER TABLE ledger RENAME COLUMN subtrees TO tree_nodes;

CREATE INDEX outbox_by_receiver ON outbox (url, due_at);

-- Private: a person's try at paying on the rail's page, with their draft. Until it is over, `poll_at` is set; then `purge_at`.
CREATE TABLE handoffs (
    id        TEXT PRIMARY KEY,
    quote_id  TEXT NOT NULL,
    opened_at INTEGER NOT NULL,
    poll_at   INTEGER,
    purge_at  INTEGER,
    body      TEXT NOT NULL
);
CREATE INDEX handoffs_by_quote ON handoffs (quote_id, opened_at);
CREATE INDEX handoffs_to_poll ON handoffs (poll_at) WHERE poll_at IS NOT NULL;
CREATE INDEX handoffs_by_age ON handoffs (purge_at) WHERE purge_at IS NOT NULL;
CREATE UNIQUE INDEX one_page_per_checkout ON handoffs (quote_id) WHERE poll_at IS NOT NULL;

-- The catalog's figure that was last believed, or that the merchant's own count stands in for.
ALTER TABLE stock ADD COLUMN baseline TEXT;

-- What each purchase took, and from when the merchant's own system can have known of it.
CREATE TABLE stock_sales (
    quote_id TEXT NOT NULL,
    item_id  TEXT NOT NULL,
    units    INTEGER NOT NULL,
    heard_at INTEGER NOT NULL,
    PRIMARY KEY (quote_id, item_id)
) WITHOUT ROWID;
CREATE INDEX stock_sales_by_item ON stock_sales (item_id, heard_at);

-- Private: each sale, to search by. `order_index.rs` fills it from the sales that are there already.
CREATE TABLE orders (
    at       INTEGER NOT NULL,
    quote_id TEXT NOT NULL,
    state    TEXT NOT NULL,
    email    TEXT,
    PRIMARY KEY (at, quote_id)
) WITHOUT ROWID;
CREATE INDEX orders_by_state ON orders (state, at, quote_id);
CREATE INDEX orders_by_email ON orders (email, at, quote_id) WHERE email IS NOT NULL;

CREATE TABLE sign_ins (
    id         TEXT PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    operator   TEXT NOT NULL
) WITHOUT ROWID;

-- A purchase's order in the merchant's own system. `live_quote` is null once it is not to be a sale.
CREATE TABLE bookings (
    id         TEXT PRIMARY KEY,
    live_quote TEXT,
    due_at     INTEGER,
    body       TEXT NOT NULL
);
CREATE UNIQUE INDEX one_booking_per_checkout ON bookings (live_quote) WHERE live_quote IS NOT NULL;
CREATE INDEX bookings_due ON bookings (due_at) WHERE due_at IS NOT NULL;

-- Signed checkpoints, with the cosignatures that they have had.
CREATE TABLE witnessed (
    size INTEGER PRIMARY KEY,
    hour INTEGER NOT NULL,
    note TEXT NOT NULL
);
CREATE INDEX witnessed_by_hour ON witnessed (hour);
