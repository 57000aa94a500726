package simulate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/engine"
	"drover/internal/text"
)

// step is something that a scenario can say.
type step struct {
	// form has a word in capitals for each argument. The last takes the rest of the line.
	form, meaning string
	play          func(w *world, args []string) error
}

func steps() []step { return slices.Concat(peopleSteps(), agentSteps(), githubSteps()) }

// play takes one line of a scenario. Each takes a second.
func (w *world) play(line string) error {
	w.pass(time.Second)
	line, w.silent = strings.CutPrefix(line, "silently ")
	w.sender = writer
	if who, rest, ok := strings.Cut(line, ": "); ok && !strings.Contains(who, " ") {
		w.sender, line = who, rest
	}
	var forms []string
	for _, s := range steps() {
		if args, ok := s.match(strings.Fields(line)); ok {
			err := s.play(w, args)
			w.settle()
			return err
		}
		forms = append(forms, s.form)
	}
	if nearest := text.Nearest(line, forms); nearest != "" {
		return fmt.Errorf("unknown step %q: did you mean %q?", line, nearest)
	}
	return fmt.Errorf("unknown step %q: the steps are %s", line, strings.Join(forms, ", "))
}

func (s step) match(words []string) (args []string, ok bool) {
	form := strings.Fields(s.form)
	for i, part := range form {
		switch argument := part == strings.ToUpper(part); {
		case i >= len(words), !argument && words[i] != part:
			return nil, false
		case argument && i == len(form)-1:
			return append(args, strings.Join(words[i:], " ")), true
		case argument:
			args = append(args, words[i])
		}
	}
	return args, len(words) == len(form)
}

// always is a step that cannot fail.
func always(f func(w *world, args []string)) func(*world, []string) error {
	return func(w *world, args []string) error {
		f(w, args)
		return nil
	}
}

// onPR is a step that changes the pull request.
func onPR(f func(w *world, pr *engine.PullRequest, args []string)) func(*world, []string) error {
	return func(w *world, args []string) error {
		if w.github.PR == nil {
			return errors.New("there is no pull request yet")
		}
		f(w, w.github.PR, args)
		w.hint(engine.AboutPR)
		return nil
	}
}

func choose[T any](word string, options map[string]T) (T, error) {
	value, ok := options[word]
	if !ok {
		return value, fmt.Errorf("%q is not one of %s", word, strings.Join(slices.Sorted(maps.Keys(options)), ", "))
	}
	return value, nil
}

func peopleSteps() []step {
	return []step{
		{"label", "The issue gets the label", always(func(w *world, _ []string) { w.apply(w.label()) })},
		{"label NAME", "The issue gets another label", always(func(w *world, args []string) { w.apply(args[0]) })},
		{"unlabel", "The label is removed", always(func(w *world, _ []string) {
			w.github.Issue.Labels = slices.DeleteFunc(w.github.Issue.Labels, func(name string) bool { return name == w.label() })
			w.webhook(engine.Unlabeled{Label: w.label(), By: w.sender, At: w.now})
		})},
		{"/drover COMMAND", "A comment, with any text after the command", always(func(w *world, args []string) {
			w.command(args[0], w.now)
		})},
		{"late /drover COMMAND", "The same, written a minute ago and delivered now", always(func(w *world, args []string) {
			w.command(args[0], w.now.Add(-time.Minute))
		})},
		{"close issue", "The issue is closed", always(func(w *world, _ []string) {
			w.github.Issue.Open = false
			w.webhook(engine.Unlabeled{By: w.sender, At: w.now})
		})},
		{"close pr", "The pull request is closed", onPR(func(_ *world, pr *engine.PullRequest, _ []string) { pr.Open = false })},
		{"merge", "A person merges it", onPR(func(w *world, _ *engine.PullRequest, _ []string) {
			w.markMerged(w.sender)
			w.webhook(engine.Unlabeled{By: w.sender, At: w.now})
		})},
		{"push", "A person pushes a commit", onPR(func(w *world, _ *engine.PullRequest, _ []string) { w.moveHead(false) })},
		{"update branch", "A person merges the base into the branch", onPR(func(w *world, _ *engine.PullRequest, _ []string) { w.moveHead(true) })},
		{"retarget BRANCH", "The pull request gets another base", onPR(func(_ *world, pr *engine.PullRequest, args []string) { pr.Base = args[0] })},
		{"rename base NAME", "The base branch is renamed", onPR(func(_ *world, pr *engine.PullRequest, args []string) { pr.Base, pr.BaseRenamed = args[0], true })},
		{"approve", "An approving review", onPR(func(w *world, _ *engine.PullRequest, _ []string) { w.review(true) })},
		{"request changes", "A review that requests changes", onPR(func(w *world, _ *engine.PullRequest, _ []string) {
			w.review(false)
			w.feedback()
		})},
		{"comment on the diff", "An inline comment", onPR(func(w *world, _ *engine.PullRequest, _ []string) { w.feedback() })},
		{"wait DURATION", "Time passes, such as 90s or 2h", func(w *world, args []string) error {
			d, err := time.ParseDuration(args[0])
			w.pass(max(d, 0))
			return err
		}},
		{"sleep DURATION", "Time passes with the host asleep", func(w *world, args []string) error {
			d, err := time.ParseDuration(args[0])
			w.now, w.host.Away = w.now.Add(d), w.host.Away+d
			return err
		}},
	}
}

func (w *world) apply(label string) {
	w.github.Issue.Labels = append(w.github.Issue.Labels, label)
	w.webhook(engine.Labeled{Label: label, By: w.sender, At: w.now})
}

func (w *world) review(approved bool) {
	if w.sender == stranger { // a read holds only what writers say
		return
	}
	review := engine.Review{ID: w.newID(), By: w.sender, Approved: approved, Commit: w.github.PR.Head, Submitted: w.now}
	w.github.Reviews = append(slices.DeleteFunc(w.github.Reviews, func(r engine.Review) bool { return r.By == w.sender }), review)
	w.webhook(engine.Reviewed{ID: review.ID, Commit: review.Commit})
}

func (w *world) feedback() {
	if w.sender == stranger {
		return
	}
	w.github.Feedback = append(w.github.Feedback, engine.Feedback{ID: fmt.Sprint(w.newID()), By: w.sender})
}

// onRun is a step of the running agent.
func onRun(f func(w *world, run engine.Run, args []string) error) func(*world, []string) error {
	return func(w *world, args []string) error {
		if w.task.Run == nil {
			return errors.New("no agent is running")
		}
		return f(w, *w.task.Run, args)
	}
}

func agentSteps() []step {
	finish := func(changed bool) func(*world, []string) error {
		return onRun(func(w *world, run engine.Run, _ []string) error {
			if run.Decision != "" {
				return fmt.Errorf("the %s run owes a verdict: %s", run.Role, strings.Join(w.wf.Decisions[run.Decision].Verdicts, ", "))
			}
			w.endRun(run, engine.RunResult{Status: engine.RunFinished}, changed)
			return nil
		})
	}
	end := func(status engine.RunStatus) func(*world, []string) error {
		return onRun(func(w *world, run engine.Run, args []string) error {
			w.endRun(run, engine.RunResult{Status: status, Summary: strings.Join(args, "")}, false)
			return nil
		})
	}
	return []step{
		{"finish", "The agent finishes with a change", finish(true)},
		{"finish unchanged", "The agent finishes without one", finish(false)},
		{"verdict VERDICT", "The agent or command decides", onRun(func(w *world, run engine.Run, args []string) error {
			if !slices.Contains(w.wf.Decisions[run.Decision].Verdicts, args[0]) {
				return fmt.Errorf("the %s run cannot answer %s", run.Role, args[0])
			}
			w.endRun(run, engine.RunResult{Status: engine.RunFinished, Verdict: args[0]}, false)
			return nil
		})},
		{"propose a plan", "A planner proposes two sub-issues, #11 and #12", onRun(func(w *world, run engine.Run, _ []string) error {
			if !run.MayPlan {
				return fmt.Errorf("the %s run may not plan", run.Role)
			}
			w.endRun(run, engine.RunResult{Status: engine.RunFinished, Plan: engine.Plan{Items: []engine.PlanItem{{ID: "a"}, {ID: "b"}}}}, false)
			return nil
		})},
		{"ask QUESTION", "The agent ends with a question", end(engine.RunAsked)},
		{"crash", "The agent exits without finishing", end(engine.RunFailed)},
		{"vanish", "Its launcher or worker is lost", end(engine.RunLost)},
		{"hit the usage limit", "The agent reaches its usage limit", end(engine.RunLimited)},
		{"lose the login", "The agent's login expires", end(engine.RunLoggedOut)},
		{"show a dialog", "The agent is blocked by a dialog", onRun(func(w *world, run engine.Run, _ []string) error {
			w.send(engine.RunReport{Run: run.ID, Dialog: "Proceed?"})
			return nil
		})},
		{"spend TOKENS", "The agent has used this many tokens", onRun(func(w *world, run engine.Run, args []string) error {
			tokens, err := strconv.ParseInt(args[0], 10, 64)
			w.send(engine.RunReport{Run: run.ID, Spent: engine.Usage{Tokens: tokens}})
			return err
		})},
	}
}

func (w *world) command(text string, written time.Time) {
	verb, rest, _ := strings.Cut(text, " ")
	w.webhook(engine.Command{Verb: engine.Verb(strings.ToLower(verb)), Text: rest, By: w.sender, At: written, Source: engine.Source{Thread: 1, Comment: w.newID()}})
}
