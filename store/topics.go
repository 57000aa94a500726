package store

import (
	"context"
	"database/sql"
	"slices"
	"sync"

	"drover/engine"
)

// commitFilter counts the listeners of each commit in memory. Most webhooks
// are checks on commits that no task has, and those never reach the database.
type commitFilter struct {
	mu        sync.RWMutex
	listeners map[engine.Topic]int
}

func (f *commitFilter) excludes(topic engine.Topic) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return topic.IsCommit() && f.listeners[topic] == 0
}

func (f *commitFilter) add(topics []engine.Topic, n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, topic := range topics {
		if !topic.IsCommit() {
			continue
		}
		if f.listeners[topic] += n; f.listeners[topic] <= 0 {
			delete(f.listeners, topic)
		}
	}
}

func (s *Store) loadCommitFilter(ctx context.Context) error {
	topics, err := all(ctx, s.reader, scanTopic, `SELECT topic_repo, name FROM topics WHERE name GLOB ?`, engine.CommitTopic(0, "*").Name)
	if err != nil {
		return err
	}
	s.commits.mu.Lock()
	s.commits.listeners = map[engine.Topic]int{}
	s.commits.mu.Unlock()
	s.commits.add(topics, 1)
	return nil
}

// topicChange is how a task's topics changed.
type topicChange struct{ added, removed []engine.Topic }

func (t tx) saveTopics(task *engine.Task) (change topicChange, err error) {
	had, err := all(t.ctx, t, scanTopic, `SELECT topic_repo, name FROM topics WHERE repo = ? AND issue = ?`, task.RepoID, task.Issue)
	if err != nil {
		return change, err
	}
	has := task.Topics()
	change = topicChange{added: without(has, had), removed: without(had, has)}
	for _, topic := range change.added {
		if err := t.exec(`INSERT OR IGNORE INTO topics VALUES (?, ?, ?, ?)`, topic.RepoID, topic.Name, task.RepoID, task.Issue); err != nil {
			return change, err
		}
	}
	for _, topic := range change.removed {
		if err := t.exec(`DELETE FROM topics WHERE topic_repo = ? AND name = ? AND repo = ? AND issue = ?`,
			topic.RepoID, topic.Name, task.RepoID, task.Issue); err != nil {
			return change, err
		}
	}
	return change, nil
}

func without(topics, others []engine.Topic) []engine.Topic {
	return slices.DeleteFunc(slices.Clone(topics), func(t engine.Topic) bool { return slices.Contains(others, t) })
}

func scanTopic(rows *sql.Rows) (topic engine.Topic, err error) {
	err = rows.Scan(&topic.RepoID, &topic.Name)
	return topic, err
}
