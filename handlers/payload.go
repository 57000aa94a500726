package handlers

import (
	"time"

	"drover/engine"
)

// payload is the few fields that Drover reads of any webhook. The types of
// go-github decode everything, and refuse a whole payload over one field that
// they did not expect.
type payload struct {
	Action       string     `json:"action"`
	Sender       user       `json:"sender"`
	Repository   repository `json:"repository"`
	Installation struct {
		ID      int64 `json:"id"`
		Account struct {
			URL string `json:"html_url"`
		} `json:"account"`
	} `json:"installation"`
	Changes struct {
		Base          *struct{} `json:"base"`
		DefaultBranch *struct{} `json:"default_branch"`
	} `json:"changes"`

	Issue   issue   `json:"issue"`
	Comment comment `json:"comment"`
	Label   struct {
		Name string `json:"name"`
	} `json:"label"`
	ParentIssue  numbered `json:"parent_issue"`
	SubIssue     numbered `json:"sub_issue"`
	BlockedIssue numbered `json:"blocked_issue"`

	PullRequest struct {
		Number int `json:"number"`
		Head   ref `json:"head"`
		Base   ref `json:"base"`
	} `json:"pull_request"`
	Review struct {
		ID        int64     `json:"id"`
		Body      string    `json:"body"`
		User      user      `json:"user"`
		Commit    string    `json:"commit_id"`
		Submitted time.Time `json:"submitted_at"`
	} `json:"review"`
	MergeGroup struct {
		HeadSHA string `json:"head_sha"`
		HeadRef string `json:"head_ref"`
		BaseRef string `json:"base_ref"`
	} `json:"merge_group"`

	CheckRun        check `json:"check_run"`
	CheckSuite      check `json:"check_suite"`
	WorkflowRun     check `json:"workflow_run"`
	RequestedAction struct {
		Identifier string `json:"identifier"`
	} `json:"requested_action"`
	SHA     string `json:"sha"` // of a status
	Ref     string `json:"ref"` // of a push
	Commits []struct {
		Added    []string `json:"added"`
		Modified []string `json:"modified"`
		Removed  []string `json:"removed"`
	} `json:"commits"`

	Repositories []repository `json:"repositories"`
	Added        []repository `json:"repositories_added"`
	Removed      []repository `json:"repositories_removed"`

	// What the host adds.
	appID int64
	login string // the App's
	echo  bool   // the App itself is the sender
	known []engine.Repo
}

type user struct {
	Login string `json:"login"`
	Type  string `json:"type"`
}

func (u user) isPerson() bool { return u.Login != "" && u.Type != "Bot" }

type repository struct {
	ID      int64  `json:"id"`
	Name    string `json:"full_name"`
	Private bool   `json:"private"`
	URL     string `json:"html_url"`
}

type issue struct {
	Number      int       `json:"number"`
	Title       string    `json:"title"`
	Body        string    `json:"body"`
	Updated     time.Time `json:"updated_at"`
	PullRequest *struct{} `json:"pull_request"`
}

type comment struct {
	ID      int64     `json:"id"`
	Body    string    `json:"body"`
	User    user      `json:"user"`
	Created time.Time `json:"created_at"`
}

type numbered struct {
	Number int `json:"number"`
}

type ref struct {
	Name string `json:"ref"`
	SHA  string `json:"sha"`
}

type check struct {
	HeadSHA string `json:"head_sha"`
	App     struct {
		ID int64 `json:"id"`
	} `json:"app"`
	Pulls []numbered `json:"pull_requests"`
}

func (p *payload) repo() engine.Repo { return p.address(p.Repository) }

func (p *payload) address(r repository) engine.Repo {
	return engine.Repo{ID: r.ID, Name: r.Name, Installation: p.Installation.ID, Private: r.Private, URL: r.URL}
}

// toIssue addresses an event to an issue, whether or not it has a task.
func (p *payload) toIssue(number int, e engine.Event) engine.Delivery {
	return engine.Delivery{Repo: p.repo(), Issue: number, Event: e}
}

// toTopic addresses an event to the tasks that listen to a topic.
func (p *payload) toTopic(topic engine.Topic, e engine.Event) engine.Delivery {
	return engine.Delivery{Repo: p.repo(), Topic: topic, Event: e}
}

// toPull addresses an event to the task that has a pull request.
func (p *payload) toPull(number int, e engine.Event) engine.Delivery {
	return p.toTopic(engine.ThreadTopic(p.Repository.ID, number), e)
}

// orTo names the number that gets a delivery if no task listens to its topic.
func orTo(number int, d engine.Delivery) engine.Delivery {
	d.Issue = number
	return d
}

func list(deliveries ...engine.Delivery) []engine.Delivery { return deliveries }
