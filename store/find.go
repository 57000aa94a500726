package store

import (
	"context"

	"drover/engine"
)

// Numbered returns the tasks that have an issue number, in any repository.
func (s *Store) Numbered(ctx context.Context, issue int) ([]engine.Task, error) {
	// Going by repository makes this a few lookups rather than a scan.
	return all(ctx, s.reader, scanListed, selectTasks+` WHERE t.repo IN (SELECT id FROM repos) AND t.issue = ?`, issue)
}
