-- Alerts that cannot be worked out from other rows, such as Stripe refusing a request. A row is listed once `failures`
-- has reached `needed`, and is deleted when its cause ends.
CREATE TABLE faults (
    id       TEXT PRIMARY KEY,
    since    INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    needed   INTEGER NOT NULL,
    body     TEXT NOT NULL
);

-- Whether each alert has been mailed, or dismissed.
CREATE TABLE alert_marks (
    id   TEXT PRIMARY KEY,
    body TEXT NOT NULL
);

-- This seller's payments at the rail that have no order here. A row stays once it is closed, so it is not found again.
CREATE TABLE stray_payments (
    id      TEXT PRIMARY KEY,
    is_open INTEGER NOT NULL,
    body    TEXT NOT NULL
);
CREATE INDEX stray_payments_open ON stray_payments (id) WHERE is_open = 1;

-- Work that one instance does for all: when its next turn is, and how far it has read.
CREATE TABLE jobs (
    name     TEXT PRIMARY KEY,
    due_at   INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    progress TEXT
);

-- A refund that may have been sent, and that the rail has not acknowledged.
ALTER TABLE reversals ADD COLUMN is_unanswered INTEGER NOT NULL DEFAULT 0;
UPDATE reversals SET is_unanswered = 1 WHERE reversal LIKE '%"id":""%' AND reversal LIKE '%"state":"pending"%';
CREATE INDEX reversals_unanswered ON reversals (at) WHERE is_unanswered = 1;

-- A queued email about a dispute has a form of its own. The list of alerts finds and mails the other kinds again.
UPDATE outbox SET body = substr(body, 10, length(body) - 10) WHERE url = 'staff' AND body LIKE '{"alert":{"dispute":%';
DELETE FROM outbox WHERE url = 'staff' AND body LIKE '{"alert":%';

-- An order whose buyer may be owed money. Its state does not show that while it is disputed. `upgrade/` fills it in.
ALTER TABLE orders ADD COLUMN may_owe INTEGER NOT NULL DEFAULT 0;
CREATE INDEX orders_owing ON orders (at, quote_id) WHERE may_owe = 1;

-- A sheet's `quantity` used to include the units that were sold. Such an item has no baseline, or one of that kind. Its
-- sales stay subtracted from the figure until the merchant marks them as entered, so what is left to sell does not change.
UPDATE stock_sales SET heard_at = 9223372036854775807
    WHERE item_id IN (SELECT item_id FROM stock WHERE baseline IS NULL OR baseline LIKE '%ever_offered%');
INSERT INTO stock_sales (quote_id, item_id, units, heard_at)
    SELECT 'earlier', item_id, taken - (SELECT coalesce(sum(units), 0) FROM stock_sales WHERE item_id = stock.item_id), 9223372036854775807
    FROM stock WHERE baseline IS NULL OR baseline LIKE '%ever_offered%';

-- Which details of a checkout a person typed was not recorded. Its agent is shown none, unless the merchant lists it.
UPDATE sessions SET body = '{"sent_details":{},' || substr(body, 2)
    WHERE quote_id IN (SELECT quote_id FROM attempts WHERE state = 'paid' AND terms LIKE '%"mandate_format":"person"%');

-- What an idempotency record's `reply` holds. `replies.rs` describes each kind.
ALTER TABLE replies ADD COLUMN kind TEXT NOT NULL DEFAULT 'rendered';
UPDATE replies SET kind = CASE
    WHEN reply IS NULL THEN 'attempt'
    WHEN reply LIKE 'joined %' THEN 'joined'
    WHEN reply = '{}' THEN 'trimmed'
    WHEN reply LIKE '{"refused":%' THEN 'refused'
    WHEN reply LIKE '%"refusal":{%' THEN 'rendered_refusal'
    ELSE 'rendered' END;
UPDATE replies SET reply = substr(reply, 8) WHERE kind = 'joined';

-- A webhook whose body is sent as it is, and not rendered from a stored order. Release 0.1 queued these.
ALTER TABLE outbox ADD COLUMN is_rendered INTEGER NOT NULL DEFAULT 0;
UPDATE outbox SET is_rendered = 1 WHERE url NOT IN ('buyer', 'staff') AND body NOT LIKE '[%';
UPDATE outbox SET url = 'merchant' WHERE url = '';

-- Whether an attempt was made with real money. A flight's sale is compressed, so its ledger entry is asked.
ALTER TABLE attempts ADD COLUMN is_live INTEGER NOT NULL DEFAULT 0;
UPDATE attempts SET is_live = 1 WHERE terms LIKE '%"rail":"stripe"%' OR (packed IS NOT NULL
    AND quote_id IN (SELECT quote_id FROM ledger WHERE type = 'checkout.completed' AND entry LIKE '%"rail":"stripe"%'));
CREATE INDEX attempts_live ON attempts (state) WHERE is_live = 1;

-- An attempt's terms never change, so they are written once, apart from its state. Once the attempt is finished and
-- cold, its terms and its outcome are compressed into `attempts.packed`, and this row is deleted.
CREATE TABLE attempt_terms (
    attempt_id TEXT PRIMARY KEY,
    body       TEXT NOT NULL
);
INSERT INTO attempt_terms SELECT id, terms FROM attempts WHERE packed IS NULL;
ALTER TABLE attempts DROP COLUMN terms;

-- Starting a payment needs only these two facts, so it neither reads nor writes `body`. `open_version` is the version of
-- a checkout that is known to be open, and `is_paying` overrides the state in `body`.
ALTER TABLE sessions ADD COLUMN open_version INTEGER;
ALTER TABLE sessions ADD COLUMN is_paying INTEGER NOT NULL DEFAULT 0;

-- An instance of release 0.2 that was left running would write the old forms. Each of its writes names the old column,
-- so each fails, before any charge.
ALTER TABLE ledger RENAME COLUMN tree_nodes TO merkle_nodes;

-- Who made each call, copied from its entry to search by. The entries themselves do not change.
ALTER TABLE ledger ADD COLUMN buyer TEXT;
ALTER TABLE ledger ADD COLUMN agent_key TEXT;
ALTER TABLE ledger ADD COLUMN issuer TEXT;
ALTER TABLE ledger ADD COLUMN caller_request_id TEXT;
DROP TRIGGER IF EXISTS ledger_no_update;
UPDATE ledger SET buyer = json_extract(entry, '$.facts.actor.domain'), agent_key = json_extract(entry, '$.facts.actor.kid'),
    issuer = json_extract(entry, '$.facts.mandate_issuer') WHERE json_valid(entry);
CREATE TRIGGER ledger_no_update BEFORE UPDATE ON ledger BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE INDEX ledger_by_buyer ON ledger (buyer) WHERE buyer IS NOT NULL;
CREATE INDEX ledger_by_agent_key ON ledger (agent_key) WHERE agent_key IS NOT NULL;
CREATE INDEX ledger_by_issuer ON ledger (issuer) WHERE issuer IS NOT NULL;
CREATE INDEX ledger_by_caller_request ON ledger (caller_request_id) WHERE caller_request_id IS NOT NULL;

-- For people's own queries. The manual promises its columns, so a later migration may only add to them.
CREATE VIEW ledger_entries AS
SELECT seq, json_extract(entry, '$.at') AS at, substr(json_extract(entry, '$.at'), 1, 10) AS day, type, json_extract(entry, '$.facts.operation') AS operation, json_extract(entry, '$.facts.door') AS protocol,
    buyer, agent_key, issuer, reason, json_extract(entry, '$.facts.step') AS check_number, json_extract(entry, '$.facts.cause') AS cause, json_extract(entry, '$.facts.constraint') AS constraint_name,
    json_extract(entry, '$.facts.currency') AS currency, json_extract(entry, '$.facts.amount') AS amount, json_extract(entry, '$.facts.limit') AS limit_amount, json_extract(entry, '$.facts.over_by') AS over_by,
    CASE WHEN type = 'checkout.completed' OR type = 'refund.reversed' OR json_extract(entry, '$.facts.won_back') IS NOT NULL THEN 1
         WHEN type = 'payment.refunded' OR (type = 'payment.disputed' AND json_extract(entry, '$.facts.state') = 'done') THEN -1 END
    * CASE WHEN json_extract(entry, '$.facts.rail') = 'stripe' THEN json_extract(entry, '$.facts.amount')
           WHEN json_extract(entry, '$.facts.rail') IS NOT NULL AND NOT EXISTS (SELECT 1 FROM attempts WHERE is_live = 1 AND state = 'paid')
               AND (SELECT paid.exercise FROM ledger AS paid WHERE paid.quote_id = ledger.quote_id
                    AND paid.type || '' = 'checkout.authorized' ORDER BY paid.seq + 0 DESC LIMIT 1) IS NULL
           THEN json_extract(entry, '$.facts.amount') END AS net,
    exercise, json_extract(entry, '$.facts.order_id') AS order_id, quote_id, json_extract(entry, '$.facts.payment_intent') AS payment_intent, correlation_id, request_id,
    caller_request_id, json_extract(entry, '$.facts.operator') AS operator, json_extract(entry, '$.hash') AS hash
FROM ledger;

CREATE TABLE checkout_ends (
    hour      INTEGER NOT NULL,
    label     TEXT NOT NULL,
    checkouts INTEGER NOT NULL,
    PRIMARY KEY (hour, label)
) WITHOUT ROWID;
INSERT INTO checkout_ends SELECT hour, label, entries FROM tallies WHERE kind = 'checkout';

-- A job counts the whole ledger again, as `tallies.rs` describes.
DROP TABLE tallies;
CREATE TABLE tallies (
    bucket    TEXT NOT NULL,
    dimension TEXT NOT NULL,
    start     INTEGER NOT NULL,
    label     TEXT NOT NULL,
    class     TEXT NOT NULL,
    currency  TEXT NOT NULL,
    calls     INTEGER NOT NULL,
    refusals  INTEGER NOT NULL,
    sales     INTEGER NOT NULL,
    sold      INTEGER NOT NULL,
    returned  INTEGER NOT NULL,
    PRIMARY KEY (bucket, dimension, start, label, class, currency)
) WITHOUT ROWID;

-- An order's running number, its place in its queue, and the words that find it. `upgrade/` fills them in.
ALTER TABLE orders ADD COLUMN number INTEGER;
ALTER TABLE orders ADD COLUMN due_at INTEGER;
ALTER TABLE orders ADD COLUMN words TEXT NOT NULL DEFAULT '';
ALTER TABLE orders ADD COLUMN is_searchable INTEGER NOT NULL DEFAULT 0;
CREATE UNIQUE INDEX orders_by_number ON orders (number);
CREATE INDEX orders_by_urgency ON orders (state, due_at, number) WHERE due_at IS NOT NULL;
CREATE INDEX orders_to_make_searchable ON orders (number) WHERE is_searchable = 0;

-- Private: the search index of `orders.words`.
CREATE TABLE order_words (
    word   TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (word, number DESC)
) WITHOUT ROWID;

-- `upgrade/` then rewrites the JSON that earlier releases stored.
