package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// maxBatch bounds how long the first write of a batch waits for the others.
const maxBatch = 256

var errClosed = errors.New("the store is closed")

// writer commits the writes that arrive together in one transaction, so that
// they share one fsync.
type writer struct {
	db    *sql.DB
	queue chan write
	stop  context.CancelFunc
	done  <-chan struct{}
	wg    sync.WaitGroup

	around func(write func() error) error
}

type write struct {
	apply  func(tx) error
	result chan error
}

// tx is a write's transaction. It has no caller's context, since it is shared.
type tx struct {
	*sql.Tx
	ctx context.Context
}

func (t tx) exec(query string, args ...any) error {
	_, err := t.ExecContext(t.ctx, query, args...)
	return err
}

// insert returns the id of the row that it adds.
func (t tx) insert(query string, args ...any) (int64, error) {
	result, err := t.ExecContext(t.ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// changed reports whether the statement affected a row.
func (t tx) changed(query string, args ...any) (bool, error) {
	result, err := t.ExecContext(t.ctx, query, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func newWriter(db *sql.DB) *writer {
	ctx, stop := context.WithCancel(context.Background())
	w := &writer{db: db, queue: make(chan write), stop: stop, done: ctx.Done()}
	w.around = func(write func() error) error { return write() }
	w.wg.Go(w.run)
	return w
}

// do runs apply in a transaction, perhaps more than once. Once the write is
// taken, do waits for it whatever ctx says, so an error means that it did not happen.
func (w *writer) do(ctx context.Context, apply func(tx) error) error {
	return w.around(func() error { return w.submit(ctx, write{apply, make(chan error, 1)}) })
}

func (w *writer) submit(ctx context.Context, next write) error {
	select {
	case w.queue <- next:
		return <-next.result
	case <-w.done:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// exec is do for one statement.
func (w *writer) exec(ctx context.Context, query string, args ...any) error {
	return w.do(ctx, func(t tx) error { return t.exec(query, args...) })
}

func (w *writer) run() {
	for {
		select {
		case first := <-w.queue:
			w.finish(w.gather(first))
		case <-w.done:
			return
		}
	}
}

func (w *writer) gather(first write) []write {
	batch := []write{first}
	for len(batch) < maxBatch {
		select {
		case next := <-w.queue:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

func (w *writer) finish(batch []write) {
	err := w.commit(batch)
	for i, next := range batch {
		if err != nil && len(batch) > 1 {
			next.result <- w.commit(batch[i : i+1]) // one bad write must not fail the others
		} else {
			next.result <- err
		}
	}
}

func (w *writer) commit(batch []write) error {
	ctx := context.Background()
	t, err := w.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, next := range batch {
		if err := next.apply(tx{t, ctx}); err != nil {
			return errors.Join(err, t.Rollback())
		}
	}
	return t.Commit()
}

func (w *writer) close() error {
	w.stop()
	w.wg.Wait()
	return w.db.Close()
}
