package engine

import "time"

// The types in this file carry events and effects into and out of the store.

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

// Mail is an event in a task's inbox.
type Mail struct {
	Seq   int64
	Event Event
}

// Entry is a line of the journal: an event, and the task that resulted.
type Entry struct {
	At    time.Time
	Event Event
	Task  Task
}

// Pending is an effect that has not been seen through.
type Pending struct {
	ID     int64
	Key    Key
	Epoch  int
	Effect Effect
}

// Commit is what one task's steps change. It is stored whole or not at all.
type Commit struct {
	Key      Key
	Consumed []int64 // mail
	Entries  []Entry // the last holds the task as it now is
	Effects  []Pending
	// Deliveries tell other tasks of the change.
	Deliveries []Delivery
	// Memos are the runner's own values, by name.
	Memos map[string]any
}

// Backlog is the work that a store holds for a runner that starts.
type Backlog struct {
	Busy       []Key // with mail, or a read that is owed
	Unshown    []Key // whose comment may be behind
	Effects    []Pending
	Contenders []Task
	// Unreadable says which tasks and effects are left out because their rows are damaged.
	Unreadable []error
}
