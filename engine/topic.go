package engine

import "strconv"

// Topic is something in a repository that tasks listen to.
type Topic struct {
	RepoID int64
	Name   string
}

// CommitTopic is the checks of a commit.
func CommitTopic(repo int64, sha string) Topic { return Topic{repo, "commit:" + sha} }

// ThreadTopic is a pull request, which only its own task listens to.
func ThreadTopic(repo int64, number int) Topic { return Topic{repo, "thread:" + strconv.Itoa(number)} }

// IssueTopic is the state of an issue that other tasks wait for.
func IssueTopic(k Key) Topic { return Topic{k.RepoID, "issue:" + strconv.Itoa(k.Issue)} }

// BranchTopic is the head of a base branch.
func BranchTopic(repo int64, branch string) Topic { return Topic{repo, "branch:" + branch} }

// RepoTopic is the repository itself, which all its open tasks listen to.
func RepoTopic(repo int64) Topic { return Topic{repo, "repo"} }

// Delivery is an event on its way to the inbox.
type Delivery struct {
	// ID makes a repeated delivery harmless. It may be "" for a hint.
	ID string
	// Repo is recorded as the repository's address, unless only its ID is set.
	Repo Repo
	// The event goes to the tasks that listen to Topic. If there are none, it
	// goes to Issue, or nowhere if that is zero.
	Topic Topic
	Issue int
	Event Event
}
