package engine

import (
	"strconv"
	"strings"
)

// Topic is something in a repository that tasks listen to.
type Topic struct {
	RepoID int64
	Name   string
}

// CommitTopic is the checks of a commit.
func CommitTopic(repo int64, sha string) Topic { return Topic{repo, "commit:" + sha} }

// IsCommit reports whether CommitTopic made the topic.
func (t Topic) IsCommit() bool { return strings.HasPrefix(t.Name, "commit:") }

// ThreadTopic is a pull request, which only its own task listens to.
func ThreadTopic(repo int64, number int) Topic { return Topic{repo, "thread:" + strconv.Itoa(number)} }

// IssueTopic is the state of an issue that other tasks wait for.
func IssueTopic(k Key) Topic { return Topic{k.RepoID, "issue:" + strconv.Itoa(k.Issue)} }

// BranchTopic is the head of a base branch.
func BranchTopic(repo int64, branch string) Topic { return Topic{repo, "branch:" + branch} }

// RepoTopic is the repository itself, which its tasks listen to while anything there concerns them.
func RepoTopic(repo int64) Topic { return Topic{repo, "repo"} }
