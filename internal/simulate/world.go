package simulate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"drover/engine"
	"drover/engine/admission"
	"drover/engine/workflow"
	"drover/internal/routing"
)

const (
	label    = "agent-ready"
	writer   = "writer"
	stranger = "stranger"
	base     = "main"
)

// world is one task and everything around it.
type world struct {
	wf    *workflow.Workflow
	now   time.Time
	host  engine.Host
	board *admission.Board
	task  engine.Task
	inbox []engine.Event

	// github is what a full read returns.
	github  engine.Snapshot
	commits int
	ids     int64
	// refusal answers the next merge, if it is set.
	refusal     *engine.MergeRefused
	dropsUpdate bool

	sender string
	silent bool // webhooks are being lost
	said   []string
	shown  []string
}

func newWorld(wf *workflow.Workflow) *world {
	return &world{
		wf:    wf,
		now:   time.Date(2030, 1, 1, 9, 0, 0, 0, time.UTC),
		host:  engine.Host{DefaultAgent: "agent", ReleaseAfter: 24 * time.Hour, MergeTurn: true},
		board: admission.New(admission.Limits{MaxAgents: 1}, admission.Ledger{}),
		task:  engine.Task{Key: engine.Key{RepoID: 1, Issue: 1}},
		github: engine.Snapshot{
			DefaultBranch: base, BaseHead: "base", DryRun: wf.Policies.DryRun, Issue: engine.Issue{Open: true},
		},
	}
}

func (w *world) label() string { return cmp.Or(w.wf.Label(), label) }

func (w *world) newCommit() string {
	w.commits++
	return fmt.Sprint("c", w.commits)
}

func (w *world) newID() int64 {
	w.ids++
	return w.ids
}

func (w *world) send(e engine.Event) { w.inbox = append(w.inbox, e) }

func (w *world) webhook(e engine.Event) {
	if !w.silent {
		w.send(e)
	}
}

func (w *world) hint(about engine.Subject) { w.webhook(engine.Hint{About: about}) }

func (w *world) say(format string, args ...any) {
	w.said = append(w.said, fmt.Sprintf(format, args...))
}

// settle does what the runner would, until nothing is left to do at this moment.
func (w *world) settle() {
	for {
		w.board.Observe(w.now, false)
		w.board.Update(&w.task)
		timer, due := w.task.NextTimer()
		switch admitted := w.board.Admit(&w.task); {
		case len(w.inbox) > 0:
			event := w.inbox[0]
			w.inbox = w.inbox[1:]
			w.step(event, w.factsFor(event))
		case w.task.Owes() != 0:
			w.step(engine.Observed{}, engine.Facts{GitHub: w.read(w.task.Owes())})
		case admitted != nil:
			w.step(admitted, engine.Facts{})
		case !due.IsZero() && !due.After(w.now):
			w.step(engine.TimerFired{Timer: timer}, engine.Facts{})
		default:
			return
		}
	}
}

// pass lets time go by, stopping wherever a timer is due.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for {
		_, due := w.task.NextTimer()
		if due.IsZero() || due.After(end) {
			break
		}
		w.now = due
		w.settle()
	}
	w.now = end
}

func (w *world) factsFor(event engine.Event) (facts engine.Facts) {
	need := engine.Needs(&w.task, event)
	facts.Writer = need.Writer != "" && need.Writer != stranger
	if need.Intake {
		facts.Intake = &engine.Intake{Label: w.label(), Workflow: w.wf, Digest: "workflow", Approval: engine.Approval{Title: "Issue", Body: "text"}}
		facts.Intake.Route = routing.ByRules(w.wf, routing.Issue{Labels: w.github.Issue.Labels})
		facts.Intake.Problems = "A scenario has no files."
	}
	return facts
}

func (w *world) read(depth engine.Depth) *engine.Snapshot {
	seen := w.github
	seen.Depth = depth
	if seen.PR != nil {
		seen.PR = new(*seen.PR)
	}
	if w.task.PR.Number == 0 {
		seen.PR = nil
	}
	if w.task.Landing.Commit != "" {
		seen.Checks = seen.BaseChecks
	}
	return &seen
}

func (w *world) step(event engine.Event, facts engine.Facts) {
	facts.Host = w.host
	before := w.task
	next, effects := engine.Step(w.wf, before, event, facts, w.now)
	w.task = next
	w.board.Record(&before, &next, event, w.now)
	for _, effect := range effects {
		w.perform(effect)
	}
}

// transcript returns what Drover did since the last call, and then how the task
// stands if that has changed.
func (w *world) transcript() []string {
	said := w.said
	w.said = nil
	if standing := w.standing(); !slices.Equal(standing, w.shown) {
		w.shown, said = standing, append(said, standing...)
	}
	return said
}

func (w *world) standing() []string {
	t := &w.task
	if !t.Exists() {
		return nil
	}
	lines := []string{fmt.Sprintf("[%s] %s", t.State, cmp.Or(string(t.Outcome), string(t.Phase)))}
	if t.Reason != "" {
		lines[0] += ": " + t.Reason
	}
	for _, h := range t.Holds {
		lines = append(lines, "held: "+h.Reason)
	}
	for _, wait := range t.Waits {
		lines = append(lines, "waits: "+wait.Reason)
	}
	for _, note := range t.Notes {
		lines = append(lines, "note: "+note)
	}
	return lines
}

func (w *world) perform(effect engine.Effect) {
	pr := w.github.PR
	switch e := effect.(type) {
	case engine.RunAgent:
		w.say("run %s", describe(e.Run))
	case engine.StopAgent:
		w.say("stop %s", e.Run.Role)
		w.endRun(e.Run, engine.RunResult{Status: engine.RunStopped}, e.Run.Decision == "")
	case engine.SteerAgent:
		w.say("steer the agent: %s", e.Steering.Text)
	case engine.AnswerAgent:
		w.say("answer the agent: %s", e.Text)
		w.send(engine.RunReport{Run: e.Run, Unblocked: true})
	case engine.Publish:
		w.publish(e.Run)
	case engine.Merge:
		w.merge(e)
	case engine.Dequeue:
		w.say("leave the merge queue")
		pr.Enqueued = false
	case engine.UpdateBranch:
		w.say("merge the base into %s", e.Commit)
		if !w.dropsUpdate {
			w.moveHead(true)
		}
		w.dropsUpdate = false
	case engine.Rerun:
		w.say("rerun %s", e.Jobs[0].Name)
	case engine.CreatePlan:
		w.createPlan()
	case engine.OpenRevert:
		w.say("open a revert")
		w.send(engine.Reverted{Number: 3})
	case engine.RestoreLabel:
		w.say("label the issue")
		w.github.Issue.Labels = append(w.github.Issue.Labels, w.label())
		w.send(engine.Hint{About: engine.AboutIssue})
	case engine.AnswerFeedback:
		w.say("answer %d thread(s)", len(e.Feedback))
	case engine.Reply:
		w.say("reply: %s", strings.ReplaceAll(cmp.Or(e.Text, string(e.Verb)), "\n", " "))
	case engine.Alert:
		w.say("alert: %s", e.Text)
	case engine.Release:
		w.say("release the checkout")
	}
}

func describe(run engine.Run) string {
	var given []string
	add := func(applies bool, what string) {
		if applies {
			given = append(given, what)
		}
	}
	add(run.Inherit != "", "the work in "+run.Inherit)
	add(len(run.Brief.Verdicts) > 0, "the last findings")
	add(len(run.Brief.Failures) > 0, "failed checks")
	add(len(run.Brief.Feedback) > 0, "feedback")
	add(run.Brief.Conflict, "a conflict")
	add(run.Brief.Answer.Text != "", "an answer")
	add(len(run.Brief.Guidance) > 0, "guidance")
	name := fmt.Sprintf("%s (%s)", run.Role, cmp.Or(run.Agent, "command"))
	if len(given) == 0 {
		return name
	}
	return name + " with " + strings.Join(given, ", ")
}

func (w *world) endRun(run engine.Run, result engine.RunResult, changed bool) {
	result.Run, result.Start = run.ID, cmp.Or(w.task.PR.Head, w.github.BaseHead)
	if changed {
		result.Commit = w.newCommit()
	}
	w.send(engine.RunEnded{RunResult: result})
}

func (w *world) publish(run string) {
	record, _ := w.task.Record(run)
	if w.task.PR.Number == 0 {
		w.say("push %s to %s and open a pull request", record.Commit, w.task.Branch)
		w.github.PR = &engine.PullRequest{Open: true, Base: w.github.DefaultBranch}
	} else {
		w.say("push %s", record.Commit)
	}
	w.setHead(record.Commit, nil)
	w.send(engine.Published{Run: run, Number: 2, Head: record.Commit})
}

func (w *world) setHead(commit string, origins []string) {
	w.github.PR.Head, w.github.PR.Mergeable = commit, engine.MergeClean
	w.github.Checks, w.github.Change.Origins = nil, origins
}

// moveHead is a push by someone other than Drover.
func (w *world) moveHead(onlyMergesBase bool) {
	var origins []string
	if onlyMergesBase {
		origins = append(slices.Clone(w.github.Change.Origins), w.github.PR.Head)
	}
	w.setHead(w.newCommit(), origins)
	w.hint(engine.AboutPR)
}

func (w *world) merge(e engine.Merge) {
	switch refusal := w.refusal; {
	case refusal != nil:
		w.say("merge %s: refused", e.Commit)
		refusal.Epoch, w.refusal = w.task.Epoch, nil
		w.send(*refusal)
	case e.Queue:
		w.say("put %s in the merge queue", e.Commit)
		w.github.PR.Enqueued = true
		w.send(engine.Enqueued{Epoch: w.task.Epoch})
	default:
		w.say("merge %s (%s)", e.Commit, e.Method)
		w.markMerged("")
		w.send(engine.Merged{Commit: w.github.PR.MergeCommit})
	}
}

func (w *world) markMerged(by string) {
	pr := w.github.PR
	pr.Open, pr.Merged, pr.MergedBy, pr.MergeCommit, w.github.Issue.Open = false, true, by, w.newCommit(), false
}

func (w *world) createPlan() {
	issues := map[string]int{}
	for i, item := range w.task.Plan.Items {
		issues[item.ID] = firstChild + i
		w.github.Children = append(w.github.Children, related(firstChild+i, engine.StatusWaiting))
	}
	w.say("create %d sub-issues", len(issues))
	w.send(engine.PlanCreated{Issues: issues})
}

const firstChild = 11

func related(issue int, status engine.Status) engine.Related {
	return engine.Related{Key: engine.Key{RepoID: 1, Issue: issue}, Name: fmt.Sprint("#", issue), Status: status}
}
