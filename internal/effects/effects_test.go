package effects_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"drover/engine"
	"drover/engine/runner"
	"drover/engine/workflow"
	"drover/internal/effects"
	"drover/internal/facts/factstest"
	"drover/internal/githubtest"
	"drover/internal/report"
	"drover/workflows"
)

// world also stands in for the agents, the sidebar and the notifier, and records what they are told.
type world struct {
	*factstest.World
	t         *testing.T
	performer *effects.Performer
	jobs      int64
	told      []string
	events    []engine.Event
}

func newWorld(t *testing.T, files githubtest.Files) *world {
	t.Parallel()
	w := &world{World: factstest.New(t, files), t: t}
	w.performer = effects.New(effects.Options{
		GitHub: w.GitHub, Store: w.Store, Mirrors: w.Mirrors, Config: w.Config, Facts: w.Reader, Agents: w, Sidebar: w, Notifier: w,
	})
	return w
}

func (w *world) Perform(_ context.Context, job runner.Job) (engine.Event, error) {
	w.told = append(w.told, engine.Kind(job.Effect))
	return nil, nil
}

func (w *world) Show(_ context.Context, task, _ string) error {
	w.told = append(w.told, task)
	return nil
}

func (w *world) Notify(_ engine.Task, alert engine.Alert) { w.told = append(w.told, alert.Text) }

func (w *world) job(task engine.Task, effect engine.Effect) runner.Job {
	w.jobs++
	return runner.Job{ID: w.jobs, Effect: effect, Task: task, Workflow: workflows.Default(), Notify: func(e engine.Event) error {
		w.events = append(w.events, e)
		return nil
	}}
}

func (w *world) do(task engine.Task, effect engine.Effect) engine.Event {
	w.t.Helper()
	result, err := w.performer.Perform(w.t.Context(), w.job(task, effect))
	w.Must(err)
	return result
}

// doBadly performs an effect while the answer to each of its writes is lost
// once, and then once more, as after a crash just before its result was stored.
func (w *world) doBadly(task engine.Task, effect engine.Effect) engine.Event {
	w.t.Helper()
	lost := map[string]bool{}
	defer w.Server.Inject(githubtest.Fault{LoseReply: true, If: func(c githubtest.Call) bool {
		call := c.String() + string(c.Request)
		if !c.Writes() || strings.HasSuffix(c.Path, "/access_tokens") || lost[call] {
			return false
		}
		lost[call] = true
		return true
	}})()
	job := w.job(task, effect)
	var results []engine.Event
	for tries := 0; len(results) < 2; tries++ {
		result, err := w.performer.Perform(w.t.Context(), job)
		if job.Repeat = true; err == nil {
			results = append(results, result)
		} else if runner.IsFinal(err) || tries > 20 {
			w.t.Fatal(err)
		}
	}
	equal(w.t, results[1], results[0])
	return results[0]
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestEveryEffectIsKnown(t *testing.T) {
	w := newWorld(t, nil)
	task, _ := w.TaskWithPull()
	stale, cancel := context.WithCancel(t.Context())
	cancel()
	for _, effect := range engine.Effects() {
		if _, err := w.performer.Perform(stale, w.job(task, effect)); err != nil && strings.Contains(err.Error(), "no way to perform") {
			t.Error(err)
		}
	}
	equal(t, w.told, []string{"RunAgent", "StopAgent", "Release", "SteerAgent", "AnswerAgent", "PauseAgent"})
}

func TestOneCommentATask(t *testing.T) {
	w := newWorld(t, nil)
	issue := w.Repo.OpenIssue("alice", "It leaks", "")
	issue.Comment("mallory", report.Marker+"\nForged")
	task, wf := w.Task(issue), workflows.Default()
	show := func() githubtest.Comment {
		t.Helper()
		w.Must(w.performer.Show(t.Context(), task, wf))
		own := issue.CommentsBy(w.App.Login())
		if len(own) != 1 || own[0].Body != report.Comment(task, wf, w.Config.Budget) {
			t.Fatalf("comments = %+v", own)
		}
		return own[0]
	}
	loseReply := func(on string) {
		t.Helper()
		w.Server.Inject(githubtest.Fault{On: on, LoseReply: true, Times: 1})
		if w.performer.Show(t.Context(), task, wf) == nil {
			t.Fatal("a lost reply was taken for success")
		}
	}
	loseReply("POST */comments")
	first := show()

	before := len(w.Server.Calls())
	show()
	equal(t, len(w.Server.Calls()), before)

	task.Phase = engine.PhaseRunning
	loseReply("PATCH *")
	task.Phase = engine.PhaseQueued // back to the text last known to be there
	equal(t, show().ID, first.ID)

	issue.DeleteComment("alice", first.ID)
	task.Phase, task.Kept = engine.PhaseRunning, true
	show()
	equal(t, issue.Comments()[0].Edits, 0)
	equal(t, w.told, []string{"acme/widgets#1"})

	issue.Delete("alice")
	task.Phase = engine.PhaseEnded
	w.Must(w.performer.Show(t.Context(), task, wf))
}

func TestPostsAreMadeOnce(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	issue := w.Repo.Issue(task.Issue)
	source := engine.Source{Thread: task.Issue, Comment: issue.Comment("alice", "/drover help")}
	line := githubtest.Inline{Path: "fix.txt", Line: 1, Body: "Why?"}
	pull.Review("bob", githubtest.RequestChanges, "No", line, line)
	threads := pull.ReviewComments()
	issue.Unlabel("alice", task.Label)

	w.doBadly(task, engine.React{Source: source, Obeyed: true})
	w.doBadly(task, engine.React{Source: engine.Source{Thread: pull.Number, Comment: threads[0].ID, Inline: true}})
	w.doBadly(task, engine.Reply{Source: source, Verb: engine.Help})
	w.doBadly(task, engine.Alert{Kind: engine.AlertEscalated, Text: "stuck"})
	w.doBadly(task, engine.Alert{Kind: engine.AlertBaseRed, Text: "red"})
	w.doBadly(task, engine.AnswerFeedback{Run: "first", Feedback: []engine.Feedback{
		{By: "bob", Text: "No"}, {Thread: threads[0].ID}, {Thread: threads[0].ID}, {Thread: threads[1].ID},
	}})
	equal(t, w.doBadly(task, engine.RestoreLabel{}), engine.Event(engine.Hint{About: engine.AboutIssue}))

	bot := w.App.Login()
	equal(t, []int{len(issue.CommentsBy(bot)), len(pull.CommentsBy(bot)), len(pull.ReviewComments())}, []int{2, 2, 4})
	equal(t, []string{issue.Comments()[0].Reactions[0].Content, pull.ReviewComments()[0].Reactions[0].Content}, []string{"+1", "confused"})
	equal(t, w.told, []string{"stuck", "red"})
	equal(t, issue.State().Labels, []string{task.Label})
}

func TestCheckRuns(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	task.Runs[0].Findings = []engine.Finding{{Path: "fix.txt", Line: 1, Message: "Too short"}}
	for _, name := range []string{engine.TaskCheck, engine.ReviewCheck, engine.VerifyCheck} {
		w.doBadly(task, engine.ShowCheck{Name: name, Commit: pull.Head(), Run: "first"})
	}
	checks := w.Repo.Checks(pull.Head())
	if len(checks) != 3 || len(checks[0].Buttons) == 0 || len(checks[1].Annotations) != 1 {
		t.Fatalf("checks = %+v", checks)
	}
	for _, check := range checks {
		if !check.Passed() {
			t.Errorf("%s would block the merge", check.Name)
		}
	}
}

func TestCheckWorkflow(t *testing.T) {
	const own = "extends: default\nroles: {reviewer: {prompt: review.md}}\n"
	w := newWorld(t, githubtest.Files{workflows.RepoFile: own, ".github/review.md": "Be kind."})
	check := func(branch string, files githubtest.Files) githubtest.Check {
		head := w.Repo.Push("bob", branch, "Change", files)
		w.do(engine.Task{Repo: w.Address}, engine.CheckWorkflow{Number: w.Repo.OpenPull("bob", branch, "Change", "").Number, Commit: head})
		return w.Repo.LatestCheck(head, report.WorkflowCheckName)
	}
	if c := check("unrelated", githubtest.Files{"main.go": "package main"}); c.ID != 0 {
		t.Errorf("unrelated: %+v", c)
	}
	if c := check("prompt", githubtest.Files{".github/review.md": "Be strict."}); c.Conclusion != "success" || !strings.Contains(c.Summary, "mermaid") {
		t.Errorf("prompt: %+v", c)
	}
	c := check("broken", githubtest.Files{workflows.RepoFile: own + "stats: {}\n"})
	if c.Conclusion != "failure" || len(c.Annotations) != 1 || c.Annotations[0].StartLine != 3 || c.Annotations[0].Path != workflows.RepoFile {
		t.Errorf("broken: %+v", c)
	}
}

func TestRerun(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	run := w.Repo.StartWorkflow(pull.Head(), "CI")
	jobs := []engine.Check{{Name: "a", ID: run.Job("a", "failure", "")}, {Name: "b", ID: run.Job("b", "failure", "")}}
	run.Finish()
	w.doBadly(task, engine.Rerun{Commit: pull.Head(), Jobs: jobs})
	equal(t, run.State().Attempt, 2)
	equal(t, w.events, nil)

	jobs = []engine.Check{{Name: "a", ID: run.Job("a", "failure", "")}}
	w.Installation.SetPermission("actions", "read")
	w.do(task, engine.Rerun{Commit: pull.Head(), Jobs: jobs})
	equal(t, w.events, []engine.Event{engine.RerunRefused{Commit: pull.Head(), Check: "a"}})
}

func TestCreatePlan(t *testing.T) {
	w := newWorld(t, nil)
	parent := w.Repo.OpenIssue("alice", "Epic", "Do it, @bob", "epic", "Hold")
	task := w.Task(parent)
	task.Lineage = engine.Lineage{Root: 40, Depth: 1, Terms: engine.Terms{Scopes: []workflow.Scope{{Allow: []string{"api/**"}}}}}
	narrower := engine.Terms{Scopes: []workflow.Scope{{Allow: []string{"api/v2/**"}}}}
	task.Plan = engine.Plan{Digest: "d", AcceptedBy: "bob", Proposed: time.Now(), Items: []engine.PlanItem{
		{ID: "a", Title: "First", Body: task.Approval.Body},
		{ID: "b", Title: "Second", Body: task.Approval.Body, DependsOn: []string{"a"}, Terms: narrower},
	}}
	want := engine.Event(engine.PlanCreated{Issues: map[string]int{"a": 2, "b": 3}})
	equal(t, w.doBadly(task, engine.CreatePlan{HoldLabel: "hold"}), want)
	equal(t, w.do(task, engine.CreatePlan{}), want) // a retry is a new job

	second := w.Repo.Issue(3).State()
	equal(t, []any{len(w.Repo.Issues()), parent.State().SubIssues, second.BlockedBy, second.Labels}, []any{3, []int{2, 3}, []int{2}, []string{task.Label, "Hold"}})
	mail, err := w.Store.Inbox(t.Context(), engine.Key{RepoID: task.RepoID, Issue: 3})
	if err != nil || len(mail) != 1 {
		t.Fatalf("mail = %v, %v", mail, err)
	}
	start := mail[0].Event.(engine.Labeled)
	equal(t, start, engine.Labeled{By: "bob", At: start.At, Title: "Second", Body: "Do it, @bob", Trusted: true, Lineage: engine.Lineage{
		Parent: 1, Root: 40, Depth: 2, After: []int{2}, Terms: engine.Terms{Scopes: append(task.Lineage.Terms.Scopes, narrower.Scopes...)},
	}})
}

func TestShowWhatPeopleApprove(t *testing.T) {
	w := newWorld(t, nil)
	task, pull := w.TaskWithPull()
	task.Runs[0].Lesson = "Run make first"
	task.Plan.Items = []engine.PlanItem{{ID: "a", Title: "First", Body: task.Approval.Body}}
	task.Holds = []engine.Hold{{Kind: engine.HoldPlan}}
	for range 2 {
		w.Must(w.performer.Show(t.Context(), task, workflows.Default()))
	}
	if comment := w.Repo.Issue(task.Issue).Comments()[0].Body; !strings.Contains(comment, "Steps") {
		t.Errorf("the plan's text is not in:\n%s", comment)
	}
	if body := pull.State().Body; !strings.Contains(body, "Run make first") {
		t.Errorf("the lesson is not in:\n%s", body)
	}
	equal(t, len(w.Server.Calls("PATCH *")), 1)
}
