package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"drover/engine"
	"drover/engine/workflow"
)

// Digest returns the name under which data is kept: its SHA-256 in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// PutBlob keeps data and returns its digest.
func (s *Store) PutBlob(ctx context.Context, data []byte) (string, error) {
	digest := Digest(data)
	if _, err := one(ctx, s.reader, column[int], `SELECT 1 FROM blobs WHERE digest = ?`, digest); err == nil {
		return digest, nil
	}
	return digest, s.writer.exec(ctx, `INSERT OR IGNORE INTO blobs VALUES (?, coalesce(?, x''))`, digest, data)
}

// Blob returns the data with a digest, and refuses data that was altered.
func (s *Store) Blob(ctx context.Context, digest string) ([]byte, error) {
	return s.checked(ctx, digest, `SELECT data FROM blobs WHERE digest = ?`)
}

// checked runs a query whose first argument is the digest of what it selects.
func (s *Store) checked(ctx context.Context, digest, query string, args ...any) ([]byte, error) {
	data, err := one(ctx, s.reader, column[[]byte], query, append([]any{digest}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("blob %.12s: %w", digest, err)
	}
	if Digest(data) != digest {
		return nil, fmt.Errorf("blob %.12s was altered", digest)
	}
	return data, nil
}

// PutWorkflow keeps a workflow with its prompts and returns its digest.
func (s *Store) PutWorkflow(ctx context.Context, w *workflow.Workflow) (string, error) {
	data, err := json.Marshal(w)
	if err != nil {
		return "", err
	}
	return s.PutBlob(ctx, data)
}

// Workflow returns a kept workflow, which is shared and must not be changed.
func (s *Store) Workflow(ctx context.Context, digest string) (*workflow.Workflow, error) {
	if w, ok := s.workflows.Load(digest); ok {
		return w.(*workflow.Workflow), nil
	}
	data, err := s.Blob(ctx, digest)
	if err != nil {
		return nil, err
	}
	w := new(workflow.Workflow)
	if err := json.Unmarshal(data, w); err != nil {
		return nil, fmt.Errorf("workflow %.12s: %w", digest, err)
	}
	s.workflows.Store(digest, w)
	return w, nil
}

// PutFiles keeps what a task's run is given, until the task expires.
func (s *Store) PutFiles(ctx context.Context, key engine.Key, byDigest map[string][]byte) error {
	return s.writer.do(ctx, func(t tx) error {
		for digest, data := range byDigest {
			if err := t.exec(`INSERT OR IGNORE INTO files VALUES (?, ?, ?, coalesce(?, x''))`, key.RepoID, key.Issue, digest, data); err != nil {
				return err
			}
		}
		return nil
	})
}

// File is Blob for what PutFiles kept.
func (s *Store) File(ctx context.Context, key engine.Key, digest string) ([]byte, error) {
	return s.checked(ctx, digest, `SELECT data FROM files WHERE digest = ? AND repo = ? AND issue = ?`, key.RepoID, key.Issue)
}

// PutContract freezes a run's contract. The first one stays.
func (s *Store) PutContract(ctx context.Context, run string, contract []byte) error {
	return s.writer.exec(ctx, `INSERT OR IGNORE INTO runs VALUES (?, ?)`, run, contract)
}

// Contract returns a run's contract, or ErrNotFound.
func (s *Store) Contract(ctx context.Context, run string) ([]byte, error) {
	return one(ctx, s.reader, column[[]byte], `SELECT contract FROM runs WHERE id = ?`, run)
}
