package store

import (
	"context"
	"database/sql"
	"time"

	"drover/engine"
)

const selectRepos = `SELECT id, name, installation, private, url FROM repos`

func scanRepo(rows *sql.Rows) (r engine.Repo, err error) {
	err = rows.Scan(&r.ID, &r.Name, &r.Installation, &r.Private, &r.URL)
	return r, err
}

func (t tx) saveRepo(r engine.Repo) error {
	if r.Name == "" || r.Installation == 0 {
		return nil
	}
	return t.exec(`INSERT INTO repos VALUES (?1, ?2, ?3, ?4, ?5, ?6)
		ON CONFLICT DO UPDATE SET name = ?2, installation = ?3, private = ?4, url = ?5, seen = ?6
		WHERE (name COLLATE BINARY, installation, private, url) <> (?2, ?3, ?4, ?5)`,
		r.ID, r.Name, r.Installation, r.Private, r.URL, time.Now().UnixNano())
}

// SaveRepo records a repository's address.
func (s *Store) SaveRepo(ctx context.Context, r engine.Repo) error {
	return s.writer.do(ctx, func(t tx) error { return t.saveRepo(r) })
}

// Repo finds a repository by its owner/name, in any letter case.
func (s *Store) Repo(ctx context.Context, name string) (engine.Repo, error) {
	return one(ctx, s.reader, scanRepo, selectRepos+` WHERE name = ? ORDER BY seen DESC LIMIT 1`, name)
}

// Repos lists the repositories that Drover has heard from.
func (s *Store) Repos(ctx context.Context) ([]engine.Repo, error) {
	return all(ctx, s.reader, scanRepo, selectRepos+` ORDER BY name`)
}
