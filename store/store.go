// Package store keeps Drover's state in one SQLite database. A method that
// writes returns only when the write is on disk.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"sync"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound means that the store has no such thing.
var ErrNotFound = errors.New("not found")

// Store is an open database. It is safe for concurrent use.
type Store struct {
	reader  *sql.DB
	writer  *writer
	commits commitFilter
	signals signals

	workflows sync.Map // digest to *workflow.Workflow, which never changes
}

// Open opens the database at path, creating and migrating it as needed. It
// refuses one that a later release wrote, and leaves it as it is.
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string) (_ *Store, err error) {
	// SQLite would make the file, and after it the log, readable by everyone.
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
	}
	rw, err := connect(path, 1, "_txlock=immediate&_pragma=synchronous(FULL)")
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, rw); err != nil {
		return nil, errors.Join(err, rw.Close())
	}
	ro, err := connect(path, 4, "_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, rw.Close())
	}
	s := &Store{reader: ro, writer: newWriter(rw)}
	if err := s.loadCommitFilter(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func connect(path string, connections int, options string) (*sql.DB, error) {
	dsn := url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: "_pragma=busy_timeout(10000)&" + options}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files)
	if err != nil {
		return err
	}
	have, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if have > known {
		return fmt.Errorf("a newer Drover wrote this store (format %d; this one knows up to %d): upgrade Drover, or restore a backup", have, known)
	}
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// AroundWrites has each write made through f, which is the place to time or
// trace them. Call it before the store is used.
func (s *Store) AroundWrites(f func(write func() error) error) { s.writer.around = f }

// Close waits for the writes under way and closes the database.
func (s *Store) Close() error {
	return errors.Join(s.reader.Close(), s.writer.close())
}

// Backup writes a consistent copy to a new file, while the store stays in use.
func (s *Store) Backup(ctx context.Context, path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := s.copyInto(ctx, path); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return f.Sync()
}

// copyInto uses a connection of its own: the readers may not write any file,
// and the writer must not be kept waiting.
func (s *Store) copyInto(ctx context.Context, path string) error {
	var source string
	if err := s.reader.QueryRowContext(ctx, `SELECT file FROM pragma_database_list WHERE name = 'main'`).Scan(&source); err != nil {
		return err
	}
	db, err := connect(source, 1, "mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, `VACUUM INTO ?`, path)
	return err
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each calls visit for every row of a query.
func each(ctx context.Context, q querier, visit func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// all scans every row of a query.
func all[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	var values []T
	err := each(ctx, q, func(rows *sql.Rows) error {
		v, err := scan(rows)
		values = append(values, v)
		return err
	}, query, args...)
	return values, err
}

// one scans the row of a query, or returns ErrNotFound.
func one[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any) (v T, err error) {
	values, err := all(ctx, q, scan, query, args...)
	if err != nil {
		return v, err
	}
	if len(values) == 0 {
		return v, ErrNotFound
	}
	return values[0], nil
}

// column scans a row of one column.
func column[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}
