package evidence

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"drover/engine"
	"drover/store"
)

// Audit is the outcome of checking a task's evidence.
type Audit struct {
	Problems []string   `json:"problems,omitempty"` // with the journal or the approved text
	Runs     []RunAudit `json:"runs"`
}

// RunAudit is the outcome for one run.
type RunAudit struct {
	Run      string    `json:"run"`
	Seal     string    `json:"seal"`
	Expired  time.Time `json:"expired,omitzero"` // when retention removed it
	Problems []string  `json:"problems,omitempty"`
}

// Intact reports whether nothing was altered. Expiry is not an alteration.
func (a Audit) Intact() bool {
	return len(a.Problems) == 0 && !slices.ContainsFunc(a.Runs, func(r RunAudit) bool { return len(r.Problems) > 0 })
}

// Verify checks a task's journal, and each run's folder against the seal in the
// journal. It needs no network. What it finds is in the Audit, not the error.
func (a Archive) Verify(ctx context.Context, s *store.Store, key engine.Key) (Audit, error) {
	audit := Audit{Runs: []RunAudit{}}
	broken := s.VerifyJournal(ctx, key)
	if broken != nil {
		audit.Problems = append(audit.Problems, broken.Error())
	}
	entries, err := s.Journal(ctx, key)
	if err != nil && broken == nil {
		return audit, err
	}
	if len(entries) == 0 && broken == nil {
		return audit, fmt.Errorf("the task's journal: %w", store.ErrNotFound)
	}

	expiry, err := s.Expiry(ctx, key)
	if err != nil && broken == nil {
		return audit, err
	}

	seen := map[string]bool{"": true}
	for _, r := range expiry.Runs {
		seen[r.Run] = true
		audit.Runs = append(audit.Runs, RunAudit{Run: r.Run, Seal: r.Seal, Expired: expiry.At})
	}
	for _, e := range entries {
		if body := e.Task.Approval.Body; !seen[body] {
			seen[body] = true
			if _, err := s.Blob(ctx, body); err != nil {
				audit.Problems = append(audit.Problems, "the approved text: "+err.Error())
			}
		}
		if end, ok := e.Event.(engine.RunEnded); ok && !seen[end.Run] {
			seen[end.Run] = true
			audit.Runs = append(audit.Runs, RunAudit{Run: end.Run, Seal: end.Seal, Problems: a.examine(end.Run, end.Seal)})
		}
	}
	return audit, ctx.Err()
}

func (a Archive) examine(run, seal string) (problems []string) {
	m, _, err := a.manifest(run, seal)
	switch {
	case seal == "":
		return []string{"it was never sealed"}
	case errors.Is(err, ErrExpired):
		return []string{"its folder was removed, and not by expiry"}
	case err != nil:
		return []string{err.Error()}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		if _, err := a.read(run, name, m.Files[name]); err != nil {
			problems = append(problems, err.Error())
		}
	}
	entries, err := os.ReadDir(a.Dir(run))
	if err != nil {
		problems = append(problems, err.Error())
	}
	for _, e := range entries {
		if m.Files[e.Name()] == "" && e.Name() != manifestFile {
			problems = append(problems, fmt.Sprintf("%q was added", e.Name()))
		}
	}
	return problems
}
