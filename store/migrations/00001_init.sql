-- +goose Up
-- Times are Unix nanoseconds. A task is keyed by (repo, issue).

CREATE TABLE repos (
    id           INTEGER PRIMARY KEY,
    name         TEXT    NOT NULL COLLATE NOCASE,
    installation INTEGER NOT NULL,
    private      INTEGER NOT NULL,
    url          TEXT    NOT NULL,
    seen         INTEGER NOT NULL -- decides between repos that have had the same name
);

CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE inbox (
    seq   INTEGER PRIMARY KEY AUTOINCREMENT,
    repo  INTEGER NOT NULL,
    issue INTEGER NOT NULL,
    hint  TEXT, -- a hint replaces an earlier one with the same subject
    kind  TEXT    NOT NULL,
    event TEXT    NOT NULL,
    UNIQUE (repo, issue, hint)
);

CREATE TABLE journal (
    seq     INTEGER PRIMARY KEY,
    repo    INTEGER NOT NULL,
    issue   INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    version INTEGER NOT NULL,
    kind    TEXT    NOT NULL,
    event   TEXT    NOT NULL,
    hash    TEXT    NOT NULL,
    task    TEXT    NOT NULL
);
CREATE INDEX journal_by_task ON journal (repo, issue);

-- Tasks whose journal was cut back to one entry when they had long ended.
CREATE TABLE expiries (
    repo     INTEGER NOT NULL,
    issue    INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    entry    INTEGER NOT NULL, -- journal.seq
    previous TEXT    NOT NULL, -- the hash that the entry is chained to
    PRIMARY KEY (repo, issue)
) WITHOUT ROWID;

-- tasks and topics are projections of each task's last journal entry.
CREATE TABLE tasks (
    repo     INTEGER NOT NULL,
    issue    INTEGER NOT NULL,
    entry    INTEGER NOT NULL, -- journal.seq
    grp      INTEGER NOT NULL,
    updated  INTEGER NOT NULL,
    wake     INTEGER,          -- its next timer
    contends INTEGER NOT NULL,
    looks    INTEGER NOT NULL, -- it owes GitHub a read
    PRIMARY KEY (repo, issue)
) WITHOUT ROWID;
CREATE INDEX tasks_listed ON tasks (grp, updated DESC);
CREATE INDEX tasks_by_repo ON tasks (repo, grp, updated DESC);
CREATE INDEX tasks_waking ON tasks (wake) WHERE wake IS NOT NULL;
CREATE INDEX tasks_contending ON tasks (repo) WHERE contends;
CREATE INDEX tasks_looking ON tasks (repo) WHERE looks;

CREATE TABLE topics (
    topic_repo INTEGER NOT NULL,
    name       TEXT    NOT NULL,
    repo       INTEGER NOT NULL,
    issue      INTEGER NOT NULL,
    PRIMARY KEY (name, topic_repo, repo, issue)
) WITHOUT ROWID;
CREATE INDEX topics_by_task ON topics (repo, issue);

CREATE TABLE effects (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    repo   INTEGER NOT NULL,
    issue  INTEGER NOT NULL,
    epoch  INTEGER NOT NULL,
    kind   TEXT    NOT NULL,
    effect TEXT    NOT NULL
);

-- Tasks whose comment may be behind.
CREATE TABLE unshown (
    repo  INTEGER NOT NULL,
    issue INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    PRIMARY KEY (repo, issue)
) WITHOUT ROWID;

CREATE TABLE runs (
    id       TEXT PRIMARY KEY,
    contract BLOB NOT NULL
);

-- What a task's runs were given. Unlike blobs, these expire with the task.
CREATE TABLE files (
    repo   INTEGER NOT NULL,
    issue  INTEGER NOT NULL,
    digest TEXT    NOT NULL,
    data   BLOB    NOT NULL,
    PRIMARY KEY (repo, issue, digest)
);

CREATE TABLE blobs (
    digest TEXT PRIMARY KEY,
    data   BLOB NOT NULL
);

CREATE TABLE lessons (
    id    INTEGER PRIMARY KEY AUTOINCREMENT,
    repo  INTEGER NOT NULL,
    issue INTEGER NOT NULL,
    at    INTEGER NOT NULL,
    text  TEXT    NOT NULL,
    UNIQUE (repo, text)
);

CREATE TABLE memos (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;
