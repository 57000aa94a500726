-- +goose Up
-- Lists and counts one repository's tasks without sorting them.
CREATE INDEX tasks_by_repo ON tasks (repo, grp, updated DESC);
