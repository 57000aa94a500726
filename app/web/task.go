package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"drover/app/api"
	"drover/engine"
	"drover/internal/control"
	"drover/internal/report"
)

var tabs = []string{"timeline", "diff", "evidence", "screen"}

type taskPage struct {
	frame
	Task   control.Detail
	Graph  *graph
	Orders []order
	// Seen identifies the commit and the plan that the page shows.
	Seen string
	// Refusal is why a command was not obeyed, and Typed the text that came with it.
	Refusal, Typed string

	Tabs []string
	Tab  string
	// Absent says why the tab has nothing to show.
	Absent   string
	Timeline []control.Line
	Diff     diff
	Evidence control.Evidence
	File     string // the file of Evidence that is open
	Screen   string
}

// order is a command as a form.
type order struct {
	Verb     engine.Verb
	Argument string // what its text is, if it takes any
	Optional bool
}

func (s *site) task(r *http.Request) (any, error) { return s.loadTask(r) }

func (s *site) find(r *http.Request) (control.Detail, error) {
	ref, err := control.ParseRef(r.PathValue("owner") + "/" + r.PathValue("repo") + "#" + r.PathValue("issue"))
	if err != nil {
		return control.Detail{}, err
	}
	return s.control.Get(r.Context(), ref)
}

func (s *site) loadTask(r *http.Request) (*taskPage, error) {
	task, err := s.find(r)
	if err != nil {
		return nil, err
	}
	query := r.URL.Query()
	p := &taskPage{
		frame: frame{Title: task.Name + " " + task.Title}, Task: task, Seen: seen(task),
		Tabs: tabs, Tab: cmp.Or(query.Get("tab"), tabs[0]), File: query.Get("file"),
	}
	if !slices.Contains(tabs, p.Tab) {
		return nil, control.Errorf(control.ErrNotFound, "A task has no tab %q.", p.Tab)
	}
	if task.Workflow != nil {
		p.Graph = layOut(task.Workflow, task.Task)
	}
	for _, verb := range task.Commands {
		argument := report.Argument(verb)
		p.Orders = append(p.Orders, order{verb, strings.ToLower(strings.Trim(argument, "[]")), strings.HasPrefix(argument, "[")})
	}
	// A tab that cannot be read must not take the commands down with it.
	if err := s.fillTab(r.Context(), p, query.Get("run")); err != nil {
		p.Absent = err.Error()
	}
	return p, nil
}

func (s *site) fillTab(ctx context.Context, p *taskPage, run string) (err error) {
	ref, task := p.Task.Ref(), p.Task.Task
	switch {
	case p.Tab == "timeline":
		p.Timeline, err = s.control.Log(ctx, ref, false)
		slices.Reverse(p.Timeline)
	case p.Tab == "diff":
		var change control.Diff
		change, err = s.control.Diff(ctx, ref)
		p.Diff = parseDiff(change)
	case p.Tab == "evidence" && len(task.Runs) > 0:
		p.Evidence, err = s.control.Evidence(ctx, ref, run, p.File)
	case p.Tab == "screen" && task.Run != nil:
		p.Restless = true
		p.Screen, err = s.control.Screen(ctx, ref)
	}
	return err
}

func seen(t control.Detail) string { return t.Task.PR.Head + t.Task.Plan.Digest }

// command obeys a form. A refusal comes back on the task's page, with what was typed.
func (s *site) command(w http.ResponseWriter, r *http.Request) {
	task, err := s.find(r)
	if err != nil {
		fail(w, err)
		return
	}
	verb, typed := engine.Verb(r.PostFormValue("verb")), strings.ReplaceAll(r.PostFormValue("text"), "\r\n", "\n")
	refusal := control.Errorf(control.ErrRefused, "The commit or the plan has changed since you saw it. Look at it, then accept again.")
	if verb != engine.Accept || r.PostFormValue("seen") == seen(task) {
		_, refusal = s.control.Do(r.Context(), task.Ref(), verb, typed)
	}
	if refusal == nil {
		http.Redirect(w, r, r.URL.RequestURI(), http.StatusSeeOther)
		return
	}
	p, err := s.loadTask(r)
	if err != nil {
		fail(w, err)
		return
	}
	p.Refusal, p.Typed = refusal.Error(), typed
	render(w, api.Status(refusal), "task", p)
}
