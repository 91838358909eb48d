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

ALTER TABLE ledger ADD COLUMN buyer TEXT COLLATE "C", ADD COLUMN agent_key TEXT COLLATE "C",
    ADD COLUMN issuer TEXT COLLATE "C", ADD COLUMN caller_request_id TEXT COLLATE "C";
ALTER TABLE ledger DISABLE TRIGGER ledger_append_only;
-- Patterns, unlike JSON functions, cannot fail on a damaged entry. A quote mark inside a JSON string is escaped.
UPDATE ledger SET buyer = substring(entry FROM '"actor":[{][^}]*"domain":"([^"]*)"'),
    agent_key = substring(entry FROM '"actor":[{][^}]*"kid":"([^"]*)"'),
    issuer = substring(entry FROM '"mandate_issuer":"([^"]*)"')
    WHERE entry LIKE '%"actor":{%' OR entry LIKE '%"mandate_issuer":"%';
ALTER TABLE ledger ENABLE TRIGGER ledger_append_only;
CREATE INDEX ledger_by_buyer ON ledger (buyer, seq) WHERE buyer IS NOT NULL;
CREATE INDEX ledger_by_agent_key ON ledger (agent_key, seq) WHERE agent_key IS NOT NULL;
CREATE INDEX ledger_by_issuer ON ledger (issuer, seq) WHERE issuer IS NOT NULL;
CREATE INDEX ledger_by_caller_request ON ledger (caller_request_id) WHERE caller_request_id IS NOT NULL;

-- PostgreSQL's JSON cannot hold a NUL character, so the view replaces any. `OFFSET 0` has each entry parsed only once.
CREATE VIEW ledger_entries AS
SELECT seq, CAST(parsed ->> 'at' AS TIMESTAMPTZ) AS at, substr(parsed ->> 'at', 1, 10) AS day, type, (parsed -> 'facts' ->> 'operation') AS operation, (parsed -> 'facts' ->> 'door') AS protocol,
    buyer, agent_key, issuer, reason, CAST(parsed -> 'facts' ->> 'step' AS BIGINT) AS check_number, (parsed -> 'facts' ->> 'cause') AS cause, (parsed -> 'facts' ->> 'constraint') AS constraint_name,
    (parsed -> 'facts' ->> 'currency') AS currency, CAST(parsed -> 'facts' ->> 'amount' AS BIGINT) AS amount, CAST(parsed -> 'facts' ->> 'limit' AS BIGINT) AS limit_amount, CAST(parsed -> 'facts' ->> 'over_by' AS BIGINT) AS over_by,
    CASE WHEN type = 'checkout.completed' OR type = 'refund.reversed' OR (parsed -> 'facts' ->> 'won_back') IS NOT NULL THEN 1
         WHEN type = 'payment.refunded' OR (type = 'payment.disputed' AND (parsed -> 'facts' ->> 'state') = 'done') THEN -1 END
    * CASE WHEN (parsed -> 'facts' ->> 'rail') = 'stripe' THEN CAST(parsed -> 'facts' ->> 'amount' AS BIGINT)
           WHEN (parsed -> 'facts' ->> 'rail') IS NOT NULL AND NOT EXISTS (SELECT 1 FROM attempts WHERE is_live = 1 AND state = 'paid')
               AND (SELECT paid.exercise FROM ledger AS paid WHERE paid.quote_id = ledger.quote_id
                    AND paid.type || '' = 'checkout.authorized' ORDER BY paid.seq + 0 DESC LIMIT 1) IS NULL
           THEN CAST(parsed -> 'facts' ->> 'amount' AS BIGINT) END AS net,
    exercise, (parsed -> 'facts' ->> 'order_id') AS order_id, quote_id, (parsed -> 'facts' ->> 'payment_intent') AS payment_intent, correlation_id, request_id,
    caller_request_id, (parsed -> 'facts' ->> 'operator') AS operator, parsed ->> 'hash' AS hash
FROM ledger, LATERAL (SELECT CAST(replace(entry, '\u0000', '\ufffd') AS JSONB) AS parsed OFFSET 0) AS json;

CREATE TABLE checkout_ends (
    hour      BIGINT NOT NULL,
    label     TEXT COLLATE "C" NOT NULL,
    checkouts BIGINT NOT NULL,
    PRIMARY KEY (hour, label)
);
INSERT INTO checkout_ends SELECT hour, label, entries FROM tallies WHERE kind = 'checkout';

DROP TABLE tallies;
CREATE TABLE tallies (
    bucket    TEXT COLLATE "C" NOT NULL,
    dimension TEXT COLLATE "C" NOT NULL,
    start     BIGINT NOT NULL,
    label     TEXT COLLATE "C" NOT NULL,
    class     TEXT COLLATE "C" NOT NULL,
    currency  TEXT COLLATE "C" NOT NULL,
    calls     BIGINT NOT NULL,
    refusals  BIGINT NOT NULL,
    sales     BIGINT NOT NULL,
    sold      BIGINT NOT NULL,
    returned  BIGINT NOT NULL,
    PRIMARY KEY (bucket, dimension, start, label, class, currency)
);

ALTER TABLE orders ADD COLUMN number BIGINT, ADD COLUMN due_at BIGINT,
    ADD COLUMN words TEXT COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN is_searchable BIGINT NOT NULL DEFAULT 0;
CREATE UNIQUE INDEX orders_by_number ON orders (number);
CREATE INDEX orders_by_urgency ON orders (state, due_at, number) WHERE due_at IS NOT NULL;
CREATE INDEX orders_to_make_searchable ON orders (number) WHERE is_searchable = 0;

CREATE TABLE order_words (
    word   TEXT COLLATE "C" NOT NULL,
    number BIGINT NOT NULL
);
CREATE UNIQUE INDEX order_words_in_order ON order_words (word, number DESC);
