-- Ids are never used twice, so an id that a model holds cannot come to mean another record.
CREATE TABLE IF NOT EXISTS memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    owner TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'open',
    type TEXT NOT NULL,
    importance INTEGER NOT NULL,
    used_at REAL NOT NULL,
    recalls INTEGER NOT NULL DEFAULT 0,  -- since it was last rescored
    reflected INTEGER NOT NULL DEFAULT 0,
    title TEXT,
    tags TEXT NOT NULL,  -- joined by line breaks
    content TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS unreflected ON memories (owner) WHERE NOT reflected;
CREATE INDEX IF NOT EXISTS often_recalled ON memories (owner, recalls) WHERE recalls > 0;
CREATE INDEX IF NOT EXISTS fading ON memories (owner, importance, used_at)
    WHERE status != 'archived' AND type != 'skill' AND NOT (type IN ('todo', 'intent') AND status = 'open');

CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    title, tags, content, content = memories, content_rowid = id, tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON memories BEGIN
    INSERT INTO words (rowid, title, tags, content) VALUES (new.id, new.title, new.tags, new.content);
END;
CREATE TRIGGER IF NOT EXISTS deleted AFTER DELETE ON memories BEGIN
    INSERT INTO words (words, rowid, title, tags, content) VALUES ('delete', old.id, old.title, old.tags, old.content);
END;
CREATE TRIGGER IF NOT EXISTS reworded AFTER UPDATE OF title, tags, content ON memories
WHEN (old.title, old.tags, old.content) IS NOT (new.title, new.tags, new.content) BEGIN
    INSERT INTO words (words, rowid, title, tags, content) VALUES ('delete', old.id, old.title, old.tags, old.content);
    INSERT INTO words (rowid, title, tags, content) VALUES (new.id, new.title, new.tags, new.content);
    DELETE FROM vectors WHERE memory = new.id;
    UPDATE memories SET reflected = 0 WHERE id = new.id;
END;

CREATE TABLE IF NOT EXISTS vectors (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    memory INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    model TEXT NOT NULL,
    signs BLOB NOT NULL,  -- one bit a dimension
    vector BLOB NOT NULL,  -- little-endian float16, of length 1
    UNIQUE (memory, model)
);

CREATE TABLE IF NOT EXISTS links (
    source INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    target INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    relation TEXT NOT NULL,
    weight REAL NOT NULL,
    PRIMARY KEY (source, target, relation)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS links_by_target ON links (target);

CREATE TABLE IF NOT EXISTS refs (
    memory INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    reference TEXT NOT NULL,
    snapshot TEXT NOT NULL,
    UNIQUE (memory, reference)
);
CREATE INDEX IF NOT EXISTS refs_by_reference ON refs (reference);

CREATE TABLE IF NOT EXISTS accesses (
    memory INTEGER NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL,
    call_id TEXT,
    at REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS accesses_by_memory ON accesses (memory, action, at);
