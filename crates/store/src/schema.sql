-- docs/store-format.md describes every table. Each process parses this schema, so it stays small.

CREATE TABLE usage (
  objects INT NOT NULL, bytes INT NOT NULL, checkpoints INT NOT NULL, entries INT NOT NULL,
  transactions INT NOT NULL,
  max_bytes INT NOT NULL, max_checkpoints INT NOT NULL, max_entries INT NOT NULL, max_transactions INT NOT NULL,
  salt BLOB NOT NULL
);
INSERT INTO usage VALUES (0, 0, 0, 0, 0, 0, 0, 0, 0, randomblob(32));

-- No ABORT and no function here: either would make SQLite copy pages aside for every insert.
CREATE TRIGGER quota BEFORE UPDATE ON usage BEGIN
  SELECT CASE
    WHEN new.bytes > old.bytes AND new.bytes > new.max_bytes THEN RAISE(FAIL, 'quota:bytes')
    WHEN new.entries > old.entries AND new.entries > new.max_entries THEN RAISE(FAIL, 'quota:entries')
    WHEN new.checkpoints > old.checkpoints AND new.checkpoints > new.max_checkpoints
      THEN RAISE(FAIL, 'quota:checkpoints')
    WHEN new.transactions > old.transactions AND new.transactions > new.max_transactions
      THEN RAISE(FAIL, 'quota:transactions')
  END;
END;

CREATE TABLE objects (
  row INTEGER PRIMARY KEY, id BLOB NOT NULL, form INT NOT NULL, size INT NOT NULL, entries INT NOT NULL,
  stored INT NOT NULL, data BLOB NOT NULL
);
CREATE TABLE names (recent INT, prefix BLOB, row INT, PRIMARY KEY (recent, prefix, row)) WITHOUT ROWID;
CREATE TRIGGER object_added AFTER INSERT ON objects BEGIN
  UPDATE usage SET objects = objects + 1, bytes = bytes + new.stored, entries = entries + new.entries;
END;
CREATE TRIGGER object_removed AFTER DELETE ON objects BEGIN
  UPDATE usage SET objects = objects - 1, bytes = bytes - old.stored, entries = entries - old.entries;
END;

CREATE TABLE folder_cache (
  row INTEGER PRIMARY KEY, workspace INT NOT NULL, path BLOB NOT NULL, tree BLOB NOT NULL, last_loan INT NOT NULL,
  data BLOB NOT NULL, UNIQUE (workspace, path)
);
CREATE TABLE amendments (row INTEGER PRIMARY KEY, new_tree BLOB, new_loan INT, tail BLOB);
CREATE TRIGGER row_dropped AFTER DELETE ON folder_cache BEGIN DELETE FROM amendments WHERE row = old.row; END;

CREATE TABLE loans (id INTEGER PRIMARY KEY AUTOINCREMENT, lender INT NOT NULL, borrower INT NOT NULL);

CREATE TABLE workspaces (
  id INTEGER PRIMARY KEY AUTOINCREMENT, head TEXT, watch TEXT, record TEXT NOT NULL
);

CREATE TABLE drafts (id INTEGER PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE landings (workspace INT NOT NULL, record TEXT NOT NULL);

CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT, workspace INT NOT NULL, record TEXT NOT NULL
);

CREATE TABLE sessions (key TEXT PRIMARY KEY, run INT NOT NULL, record TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE cursors (
  run INT, workspace INT, checkpoint TEXT NOT NULL, PRIMARY KEY (run, workspace)
) WITHOUT ROWID;

CREATE TABLE checkpoints (
  sequence INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, workspace INT NOT NULL, run INT NOT NULL,
  title TEXT, created_at INT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX checkpoint_titles ON checkpoints (title) WHERE title IS NOT NULL;
CREATE TRIGGER checkpoint_added AFTER INSERT ON checkpoints BEGIN
  UPDATE usage SET checkpoints = checkpoints + 1;
END;
CREATE TRIGGER checkpoint_removed AFTER DELETE ON checkpoints BEGIN
  UPDATE usage SET checkpoints = checkpoints - 1;
END;
CREATE TRIGGER checkpoint_changed BEFORE UPDATE ON checkpoints BEGIN
  SELECT RAISE(ABORT, 'history is immutable');
END;

CREATE TABLE turns (
  id INTEGER PRIMARY KEY AUTOINCREMENT, run INT NOT NULL, record TEXT NOT NULL
);

CREATE TABLE transactions (
  id INTEGER PRIMARY KEY AUTOINCREMENT, workspace INT NOT NULL, run INT NOT NULL, turn INT,
  open INT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX open_transactions ON transactions (workspace) WHERE open;
CREATE INDEX turn_steps ON transactions (turn) WHERE turn IS NOT NULL;
CREATE TRIGGER transaction_added AFTER INSERT ON transactions BEGIN
  UPDATE usage SET transactions = transactions + 1;
END;
CREATE TRIGGER transaction_removed AFTER DELETE ON transactions BEGIN
  UPDATE usage SET transactions = transactions - 1;
END;
CREATE TRIGGER transaction_changed BEFORE UPDATE ON transactions WHEN NOT old.open BEGIN
  SELECT RAISE(ABORT, 'history is immutable');
END;

CREATE TABLE journal (
  step INTEGER PRIMARY KEY, workspace INT NOT NULL, record TEXT NOT NULL
);

CREATE TABLE pins (checkpoint TEXT, holder TEXT, PRIMARY KEY (checkpoint, holder)) WITHOUT ROWID;

CREATE TABLE prunings (id INTEGER PRIMARY KEY, record TEXT NOT NULL);

CREATE TABLE operations (
  key BLOB PRIMARY KEY, request BLOB NOT NULL, checkpoint TEXT, step INT, made INT
) WITHOUT ROWID;
