package facts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/internal/github"
)

// The states of a review.
const (
	approved         = "APPROVED"
	changesRequested = "CHANGES_REQUESTED"
	commented        = "COMMENTED"
	dismissed        = "DISMISSED"
)

type review struct {
	ID        int64
	User      github.User
	State     string
	Body      string
	Commit    string    `json:"commit_id"`
	Submitted time.Time `json:"submitted_at"`
}

// reviews reads what writers, and the bots that are listed, say about a pull request.
func (r *Reader) reviews(ctx context.Context, repo github.Repo, number int, bots []string) ([]engine.Review, []engine.Feedback, error) {
	reviews, err := github.List[review](ctx, repo.Client, repo.Path("/pulls/%d/reviews", number))
	if err != nil || len(reviews) == 0 { // every inline comment is part of a review
		return nil, nil, err
	}
	self, err := r.GitHub.Identity(ctx)
	if err != nil {
		return nil, nil, err
	}
	var (
		comments []github.Comment
		writers  map[string]bool
	)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		comments, err = repo.InlineComments(ctx, number)
		return err
	})
	g.Go(func() (err error) {
		var authors []github.User
		for _, review := range reviews {
			authors = append(authors, review.User)
		}
		writers, err = writersAmong(ctx, repo, authors)
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, nil, err
	}
	heard := func(u github.User) bool { return writers[u.Login] || u.Login != self.Login() && listed(bots, u) }
	return verdicts(reviews, writers), feedback(reviews, comments, heard), nil
}

// writersAmong asks once about each person.
func writersAmong(ctx context.Context, repo github.Repo, users []github.User) (map[string]bool, error) {
	var mu sync.Mutex
	writers := map[string]bool{}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelReads)
	for _, user := range latest(users, func(u github.User) (string, int64) { return u.Login, 0 }) {
		if user.IsBot() {
			continue
		}
		g.Go(func() error {
			writer, err := repo.Writer(ctx, user.Login)
			mu.Lock()
			defer mu.Unlock()
			writers[user.Login] = writer
			return err
		})
	}
	return writers, g.Wait()
}

// listed accepts a bot's name with or without its suffix, but never a person
// who has taken the name without it.
func listed(bots []string, u github.User) bool {
	return u.IsBot() && slices.ContainsFunc(bots, func(name string) bool {
		return strings.EqualFold(strings.TrimSuffix(name, "[bot]"), strings.TrimSuffix(u.Login, "[bot]"))
	})
}

// verdicts returns each writer's last word. The reviews are oldest first.
func verdicts(reviews []review, writers map[string]bool) []engine.Review {
	reviews = slices.DeleteFunc(slices.Clone(reviews), func(r review) bool {
		return !writers[r.User.Login] || r.State != approved && r.State != changesRequested && r.State != dismissed
	})
	var verdicts []engine.Review
	for _, r := range latest(reviews, func(r review) (string, int64) { return r.User.Login, 0 }) {
		if r.State != dismissed {
			verdicts = append(verdicts, engine.Review{ID: r.ID, By: r.User.Login, Approved: r.State == approved, Commit: r.Commit, Submitted: r.Submitted})
		}
	}
	return verdicts
}

// feedback leaves out what was dismissed, and what its author said up to and
// with an approval: acting on that would only void the approval.
func feedback(reviews []review, comments []github.Comment, heard func(github.User) bool) []engine.Feedback {
	standing := map[int64]bool{}
	satisfied := map[string]bool{}
	for _, r := range slices.Backward(reviews) {
		satisfied[r.User.Login] = satisfied[r.User.Login] || r.State == approved
		standing[r.ID] = heard(r.User) && !satisfied[r.User.Login] && (r.State == changesRequested || r.State == commented)
	}
	var all []engine.Feedback
	for _, r := range reviews {
		if text := remark(r.Body); standing[r.ID] && (text != "" || r.State == changesRequested) {
			all = append(all, engine.Feedback{ID: fmt.Sprintf("review-%d", r.ID), By: r.User.Login, Text: text})
		}
	}
	for _, c := range comments {
		if text := remark(c.Body); standing[c.Review] && heard(c.User) && text != "" {
			all = append(all, engine.Feedback{
				ID: fmt.Sprintf("comment-%d", c.ID), By: c.User.Login, Text: text,
				Path: c.Path, Line: cmp.Or(c.Line, c.OriginalLine), Thread: cmp.Or(c.InReplyTo, c.ID),
			})
		}
	}
	return all
}
