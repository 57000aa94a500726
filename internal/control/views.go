package control

import (
	"fmt"
	"time"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/report"
)

// Group names an engine.Group.
type Group string

// Groups lists the groups, most pressing first, so that an engine.Group is an index.
var Groups = []Group{engine.NeedsPerson: "needs_person", engine.Running: "running", engine.Waiting: "waiting", engine.Done: "done"}

// Summary is a task at a glance.
type Summary struct {
	Name        string         `json:"name"` // owner/repo#N
	ID          string         `json:"id"`   // issue-N
	Repo        string         `json:"repo"`
	Issue       int            `json:"issue"`
	Title       string         `json:"title"`
	URL         string         `json:"url,omitzero"`
	Group       Group          `json:"group"`
	Headline    string         `json:"headline"`
	State       string         `json:"state"`
	Phase       engine.Phase   `json:"phase"`
	Outcome     engine.Outcome `json:"outcome,omitzero"`
	Reason      string         `json:"reason,omitzero"`
	Waits       []Wait         `json:"waits,omitzero"`
	Branch      string         `json:"branch"`
	PRNumber    int            `json:"pr_number,omitzero"`
	PRURL       string         `json:"pr_url,omitzero"`
	Agent       string         `json:"agent,omitzero"` // of the live run
	Host        string         `json:"host,omitzero"`  // the worker that has the live run
	RetryCounts map[string]int `json:"retry_counts,omitzero"`
	Usage       Usage          `json:"usage"` // the live run's included
	Created     time.Time      `json:"created_at"`
	Updated     time.Time      `json:"updated_at"`
}

// Ref names the task.
func (s Summary) Ref() Ref { return Ref{s.Repo, s.Issue} }

// Wait is one thing that keeps a task from going on.
type Wait struct {
	Gate   string `json:"gate,omitzero"`
	Failed bool   `json:"failed,omitzero"`
	Reason string `json:"reason"`
	Who    string `json:"who,omitzero"` // set if it is up to a person
	Accept bool   `json:"accept,omitzero"`
}

// Usage is what agents spent.
type Usage struct {
	Tokens   int64   `json:"tokens"`
	Cost     float64 `json:"cost_usd"`
	Unpriced bool    `json:"unpriced,omitzero"` // Cost is only a lower bound
	Seconds  float64 `json:"agent_seconds"`
}

func usageOf(u engine.Usage) Usage { return Usage{u.Tokens, u.Cost, u.Unpriced, u.Time.Seconds()} }

// Engine returns the form that package report puts into words.
func (u Usage) Engine() engine.Usage {
	return engine.Usage{Tokens: u.Tokens, Cost: u.Cost, Unpriced: u.Unpriced, Time: time.Duration(u.Seconds * float64(time.Second))}
}

// Detail is all that there is to say about a task.
type Detail struct {
	Summary
	// Pending says that a command or a label is stored and not yet handled.
	Pending  bool          `json:"pending,omitzero"`
	Output   string        `json:"output,omitzero"` // what backs up Reason, or what a blocked agent asks
	Notes    []string      `json:"notes,omitzero"`
	Commands []engine.Verb `json:"commands"` // those that apply now
	Runs     []Run         `json:"runs,omitzero"`
	Steering []Steering    `json:"steering,omitzero"`
	Plan     []PlanItem    `json:"plan,omitzero"`
	History  []Move        `json:"history,omitzero"`

	// Task and Workflow are for views in this process. Workflow may be nil.
	Task     engine.Task        `json:"-"`
	Workflow *workflow.Workflow `json:"-"`
}

// Run is one launch of an agent or of a decision's command.
type Run struct {
	ID      string           `json:"id"`
	State   string           `json:"state"`
	Role    string           `json:"role,omitzero"`
	Agent   string           `json:"agent,omitzero"`
	Host    string           `json:"host,omitzero"`
	Status  engine.RunStatus `json:"status"`
	Verdict string           `json:"verdict,omitzero"`
	Summary string           `json:"summary,omitzero"`
	Reason  string           `json:"reason,omitzero"`
	Commit  string           `json:"commit,omitzero"`
	Seal    string           `json:"seal,omitzero"`
	Usage   Usage            `json:"usage"`
	Started time.Time        `json:"started_at"`
	Ended   time.Time        `json:"ended_at,omitzero"`
}

// Live is the status of a run that has not ended.
const Live engine.RunStatus = "running"

// Steering is a remark for an agent, and how far it has come.
type Steering struct {
	By           string    `json:"by"`
	Text         string    `json:"text"`
	Stored       time.Time `json:"stored_at"`
	Delivered    time.Time `json:"delivered_at,omitzero"`
	Acknowledged time.Time `json:"acknowledged_at,omitzero"`
}

// PlanItem is a sub-issue of a task's plan.
type PlanItem struct {
	ID        string        `json:"id"`
	Title     string        `json:"title"`
	Body      string        `json:"body,omitzero"` // until it has an issue
	DependsOn []string      `json:"depends_on,omitzero"`
	Issue     int           `json:"issue,omitzero"`
	Status    engine.Status `json:"status,omitzero"`
}

// Move is a transition that a task made.
type Move struct {
	At      time.Time `json:"ts"`
	From    string    `json:"from_state"`
	To      string    `json:"to_state"`
	Trigger string    `json:"trigger"`
	Result  string    `json:"result,omitzero"`
	By      string    `json:"by,omitzero"`
}

func summarize(t engine.Task) Summary {
	s := Summary{
		Name: t.Name(), ID: fmt.Sprintf("issue-%d", t.Issue), Repo: t.Repo.Name, Issue: t.Issue, Title: t.Approval.Title,
		Group: Groups[t.Group()], Headline: report.Headline(t), State: t.State, Phase: t.Phase, Outcome: t.Outcome, Reason: t.Reason,
		Waits:  convert(report.Waits(t), func(w engine.Wait) Wait { return Wait(w) }),
		Branch: t.Branch, PRNumber: t.PR.Number, PRURL: t.PR.URL, RetryCounts: t.Entries,
		Usage: usageOf(t.Usage), Created: t.Created, Updated: t.Updated,
	}
	if t.Repo.URL != "" {
		s.URL = fmt.Sprintf("%s/issues/%d", t.Repo.URL, t.Issue)
	}
	if t.Run != nil {
		s.Agent, s.Host, s.Usage = t.Run.Agent, t.Run.Host, usageOf(t.Usage.Add(t.Run.SpentBy(time.Now())))
	}
	return s
}

func describe(t engine.Task) Detail {
	d := Detail{
		Summary: summarize(t), Output: t.Detail, Notes: report.Notes(t), Commands: t.Commands(), Task: t,
		Runs:    convert(t.Runs, runOf),
		History: convert(t.History, func(m engine.Move) Move { return Move(m) }),
		Steering: convert(t.Steering, func(s engine.Steering) Steering {
			return Steering{s.By, s.Text, s.Stored, s.Delivered, s.Acknowledged}
		}),
	}
	for _, hold := range t.Holds {
		if hold.Detail != "" {
			d.Output = hold.Detail
		}
	}
	if r := t.Run; r != nil {
		spent := r.SpentBy(time.Now())
		spent.Unpriced = spent.Unpriced || spent.Cost == 0 && r.Agent != "" // it has yet to say
		d.Runs = append(d.Runs, Run{ID: r.ID, State: r.State, Role: r.Role, Agent: r.Agent, Host: r.Host, Status: Live, Usage: usageOf(spent), Started: r.Started})
	}
	return d
}

func runOf(r engine.RunRecord) Run {
	return Run{
		ID: r.Run, State: r.State, Role: r.Role, Agent: r.Agent, Host: r.Host, Status: r.Status, Verdict: r.Verdict,
		Summary: r.Summary, Reason: r.Reason, Commit: r.Commit, Seal: r.Seal, Usage: usageOf(r.Usage), Started: r.Started, Ended: r.Ended,
	}
}

func convert[From, To any](items []From, f func(From) To) []To {
	var out []To
	for _, item := range items {
		out = append(out, f(item))
	}
	return out
}
