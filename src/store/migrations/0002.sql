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

CREATE INDEX outbox_by_receiver ON outbox (url, due_at);
