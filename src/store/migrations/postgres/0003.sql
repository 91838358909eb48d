-- The same tables as `../sqlite/0003.sql`, whose comments explain them.

CREATE TABLE faults (
    id       TEXT COLLATE "C" PRIMARY KEY,
    since    BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    needed   BIGINT NOT NULL,
    body     TEXT COLLATE "C" NOT NULL
);

CREATE TABLE alert_marks (
    id   TEXT COLLATE "C" PRIMARY KEY,
    body TEXT COLLATE "C" NOT NULL
);

CREATE TABLE stray_payments (
    id      TEXT COLLATE "C" PRIMARY KEY,
    is_open BIGINT NOT NULL,
    body    TEXT COLLATE "C" NOT NULL
);
CREATE INDEX stray_payments_open ON stray_payments (id) WHERE is_open = 1;

CREATE TABLE jobs (
    name     TEXT COLLATE "C" PRIMARY KEY,
    due_at   BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    progress TEXT COLLATE "C"
);

ALTER TABLE reversals ADD COLUMN is_unanswered BIGINT NOT NULL DEFAULT 0;
UPDATE reversals SET is_unanswered = 1 WHERE reversal LIKE '%"id":""%' AND reversal LIKE '%"state":"pending"%';
CREATE INDEX reversals_unanswered ON reversals (at) WHERE is_unanswered = 1;

UPDATE outbox SET body = substr(body, 10, length(body) - 10) WHERE url = 'staff' AND body LIKE '{"alert":{"dispute":%';
DELETE FROM outbox WHERE url = 'staff' AND body LIKE '{"alert":%';

ALTER TABLE orders ADD COLUMN may_owe BIGINT NOT NULL DEFAULT 0;
UPDATE orders SET may_owe = 1 WHERE state IN ('refund_due', 'disputed', 'charged_back');
CREATE INDEX orders_owing ON orders (at, quote_id) WHERE may_owe = 1;

UPDATE stock_sales SET heard_at = 9223372036854775807
    WHERE item_id IN (SELECT item_id FROM stock WHERE baseline IS NULL OR baseline LIKE '%ever_offered%');
INSERT INTO stock_sales (quote_id, item_id, units, heard_at)
    SELECT 'earlier', item_id, taken - (SELECT coalesce(sum(units), 0) FROM stock_sales WHERE item_id = stock.item_id), 9223372036854775807
    FROM stock WHERE baseline IS NULL OR baseline LIKE '%ever_offered%';

UPDATE sessions SET body = '{"sent_details":{},' || substr(body, 2)
    WHERE quote_id IN (SELECT quote_id FROM attempts WHERE state = 'paid' AND terms LIKE '%"mandate_format":"person"%');

ALTER TABLE replies ADD COLUMN kind TEXT COLLATE "C" NOT NULL DEFAULT 'rendered';
UPDATE replies SET kind = CASE
    WHEN reply IS NULL THEN 'attempt'
    WHEN reply LIKE 'joined %' THEN 'joined'
    WHEN reply = '{}' THEN 'trimmed'
    WHEN reply LIKE '{"refused":%' THEN 'refused'
    WHEN reply LIKE '%"refusal":{%' THEN 'rendered_refusal'
    ELSE 'rendered' END;
UPDATE replies SET reply = substr(reply, 8) WHERE kind = 'joined';

ALTER TABLE outbox ADD COLUMN is_rendered BIGINT NOT NULL DEFAULT 0;
UPDATE outbox SET is_rendered = 1 WHERE url NOT IN ('buyer', 'staff') AND body NOT LIKE '[%';
UPDATE outbox SET url = 'merchant' WHERE url = '';

ALTER TABLE attempts ADD COLUMN is_live BIGINT NOT NULL DEFAULT 0;
UPDATE attempts SET is_live = 1 WHERE terms LIKE '%"rail":"stripe"%' OR (packed IS NOT NULL
    AND quote_id IN (SELECT quote_id FROM ledger WHERE type = 'checkout.completed' AND entry LIKE '%"rail":"stripe"%'));
CREATE INDEX attempts_live ON attempts (state) WHERE is_live = 1;

CREATE TABLE attempt_terms (
    attempt_id TEXT COLLATE "C" PRIMARY KEY,
    body       TEXT COLLATE "C" NOT NULL
) WITH (toast_tuple_target = 8160);
INSERT INTO attempt_terms SELECT id, terms FROM attempts WHERE packed IS NULL;
ALTER TABLE attempts DROP COLUMN terms;

ALTER TABLE sessions ADD COLUMN open_version BIGINT;
ALTER TABLE sessions ADD COLUMN is_paying BIGINT NOT NULL DEFAULT 0;

-- Only PostgreSQL has this table. Its one row is the write lock, and a copy of the ledger's head. The first write fills it.
CREATE TABLE head (
    id        BIGINT PRIMARY KEY CHECK (id = 1),
    seq       BIGINT NOT NULL,
    hash      TEXT COLLATE "C" NOT NULL,
    at        BIGINT NOT NULL,
    frontier  BYTEA NOT NULL,
    key_epoch BIGINT NOT NULL
);
INSERT INTO head VALUES (1, 0, 'null', 0, '', 0);

ALTER TABLE ledger RENAME COLUMN tree_nodes TO merkle_nodes;
