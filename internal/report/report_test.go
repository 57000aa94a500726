package report_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/config"
	"drover/internal/report"
	"drover/internal/text"
	"drover/internal/text/texttest"
)

var update = flag.Bool("update", false, "rewrite testdata/gallery.md")

var (
	noon    = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
	budgets = config.Budgets{Task: workflow.Budget{Cost: 10, Tokens: 5e6}, Day: workflow.Budget{Cost: 100}}
	flow    = &workflow.Workflow{Policies: workflow.Policies{Budget: workflow.Budget{Cost: 5, Tokens: 9e6}}}
)

func sha(digit string) string { return strings.Repeat(digit, 40) }

// sample is a task with a pull request. Each text that comes from outside passes through say.
func sample(say func(string) string) engine.Task {
	return engine.Task{
		Key:      engine.Key{RepoID: 1, Issue: 42},
		Repo:     engine.Repo{Name: "acme/api", Private: true, URL: "https://github.com/acme/api"},
		Approval: engine.Approval{By: "starter", Title: say("Prices are a cent off")},
		Workflow: "digest", State: say("await_merge"), Phase: engine.PhaseWaiting, Base: say("main"),
		PR:    engine.PR{Number: 43, Head: sha("a"), Title: say("Round prices half up")},
		Usage: engine.Usage{Tokens: 1_240_000, Cost: 1.87, Time: 400 * time.Second},
		Runs: []engine.RunRecord{
			{Role: say("implementer"), Agent: say("claude"), RunResult: engine.RunResult{
				Run: "run-1", Status: engine.RunFinished, Commit: sha("a"), Seal: "5ea1",
				Title: say("Round prices half up"), Summary: say("`Total` truncated. It now rounds."), Lesson: say("Money is in cents."),
				Proof: engine.Proof{
					Commands:    []engine.CommandResult{{Command: say("go test ./... | tee log"), Passed: true, Took: 12 * time.Second}},
					Criteria:    []engine.CriterionResult{{Text: say("Refunds round too"), Met: true, Evidence: say("TestRefund")}},
					Limitations: []string{say("Not tried with the payment provider")},
				},
			}},
			{Role: say("reviewer"), Agent: say("codex"), Decision: "review", RunResult: engine.RunResult{
				Run: "run-2", Status: engine.RunFinished, Verdict: say("approve"), Summary: say("Correct, and tested."), Seal: "5ea2",
				Findings: []engine.Finding{{Path: say("price.go"), Line: 12, Message: say("This could be a constant.")}},
			}},
		},
		History: []engine.Move{
			{At: noon, To: say("implement"), Trigger: "labeled", By: say("starter")},
			{At: noon.Add(7 * time.Minute), To: say("await_merge"), Trigger: say("review"), Result: say("approve")},
		},
	}
}

type rendering struct{ name, markdown string }

// gallery renders every kind of text that Drover writes.
func gallery(say func(string) string) (all []rendering) {
	add := func(name, markdown string) { all = append(all, rendering{name, markdown}) }
	comment := func(name string, change func(*engine.Task), planTexts ...string) engine.Task {
		t := sample(say)
		change(&t)
		add("Comment: "+name, report.Comment(t, flow, budgets, planTexts...))
		return t
	}
	check := func(name string, c report.Check) {
		add(fmt.Sprintf("Check: %s (%s; %q; %v)", name, c.Conclusion, c.Title, c.Buttons), c.Summary)
	}
	fresh := func(t *engine.Task) { t.PR, t.Runs, t.History, t.Usage = engine.PR{}, nil, nil, engine.Usage{} }

	waiting := comment("waiting", func(t *engine.Task) {
		t.Waits = []engine.Wait{{Reason: say("The check lint failed"), Failed: true}, {Accept: true, Reason: say("It needs an approval"), Who: say("A writer can use /drover accept")}}
		t.Notes = []string{say("The branch's rules could not be read")}
		t.Steering = []engine.Steering{{Remark: engine.Remark{By: say("starter"), Text: say("Keep the old name")}, Stored: noon, Delivered: noon}}
	})
	asking := comment("a question", func(t *engine.Task) {
		fresh(t)
		t.Holds = []engine.Hold{{Kind: engine.HoldQuestion, Reason: "The agent has a question", Detail: say("Half up, or **half even**?"), Who: "A writer can reply with /drover answer"}}
	})
	merged := comment("merged", func(t *engine.Task) {
		t.Phase, t.Outcome = engine.PhaseEnded, engine.OutcomeMerged
		t.Landing = engine.Landing{Commit: sha("b"), Receipt: engine.Receipt{
			Issue: sha("d"), ApprovedBy: say("starter"), Commit: sha("a"), Checks: []string{say("test")}, Reviewers: []string{say("codex")}, Seals: []string{"5ea1", "5ea2"},
		}}
	})
	failed := comment("failed", func(t *engine.Task) {
		fresh(t)
		t.Phase, t.Outcome, t.Reason, t.Detail, t.Confidential = engine.PhaseEnded, engine.OutcomeNeedsHuman, say("The agent exited without finishing"), say("panic: no disk"), true
	})
	plan := engine.Plan{Digest: sha("c"), Summary: say("The type first, then its users."), Items: []engine.PlanItem{
		{ID: say("type"), Title: say("Add a Money type")}, {ID: "cart", Title: say("Use it in the cart"), DependsOn: []string{say("type")}},
	}}
	plan.Items[1].Terms = engine.Terms{
		Scopes:   []workflow.Scope{{Deny: []string{say("tax/")}}},
		Criteria: []workflow.Criterion{{Text: say("Totals add up"), Command: say("make totals")}},
	}
	comment("a proposed plan", func(t *engine.Task) {
		fresh(t)
		t.Plan, t.Holds = plan, []engine.Hold{{Kind: engine.HoldPlan, Reason: "A plan is proposed", Who: "A writer can use /drover accept"}}
	}, say("Cents, in an int64."), say("Replace the floats."))
	parent := comment("a plan under way", func(t *engine.Task) {
		fresh(t)
		t.Plan, t.Holds = plan, []engine.Hold{{Kind: engine.HoldChildren, Reason: "Its sub-issues are under way"}}
		t.Plan.AcceptedBy, t.Plan.Items = say("starter"), slices.Clone(plan.Items)
		t.Plan.Items[0].Issue, t.Plan.Items[0].Status, t.Plan.Items[1].Issue, t.Plan.Items[1].Status = 44, engine.StatusDone, 45, engine.StatusWorking
	})

	check("task", report.TaskCheck(waiting, false))
	check("stopped task", report.TaskCheck(failed, false))
	check("review", report.ReviewCheck(waiting.Runs[1], true))
	check("verify", report.VerifyCheck(waiting.Runs[0], true))
	check("no verify", report.VerifyCheck(engine.RunRecord{RunResult: engine.RunResult{Run: "run-1"}}, false))
	check("workflow", report.WorkflowCheck([]report.Annotation{{Path: ".github/drover.yml", Line: 3, Level: report.Failure, Message: say("unknown key")}}, ""))
	titled := func(kind string) func(string, string) {
		return func(title, body string) { add(kind+": "+title, body) }
	}
	titled("Pull request")(report.PullRequest(waiting))
	titled("Sub-issue")(report.SubIssue(parent, plan.Items[0], say("Cents, in an int64.")))
	merged.Landing.BrokeBase = []string{say("deploy")}
	titled("Revert")(report.Revert(merged, say("starter")))
	add("Alert: escalated", report.Alert(failed, engine.Alert{Kind: engine.AlertEscalated}))
	add("Alert: waiting", report.Alert(asking, engine.Alert{Kind: engine.AlertWaiting}))
	add("Alert: named", report.Alert(waiting, engine.Alert{Kind: engine.AlertNamed, State: say("review"), Text: say("slow")}))
	add("Alert: red base", report.Alert(merged, engine.Alert{Kind: engine.AlertBaseRed}))
	add("Reply: status", report.Reply(waiting, engine.Reply{Verb: engine.ShowStatus}))
	add("Reply: misspelt", report.Reply(waiting, engine.Reply{Verb: engine.Verb(say("cancle"))}))
	add("Reply: refused", report.Reply(waiting, engine.Reply{Text: say("The task is not paused.")}))
	add("Feedback", report.FeedbackAnswer(waiting, waiting.Runs[0], engine.Feedback{By: say("starter"), Text: say("What about refunds?")}))
	return all
}

func same(s string) string { return s }

func TestGallery(t *testing.T) {
	var b strings.Builder
	for _, r := range gallery(same) {
		fmt.Fprintf(&b, "# %s\n\n%s\n\n", r.name, r.markdown)
	}
	const path = "testdata/gallery.md"
	if *update {
		if err := os.WriteFile(path, []byte(b.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || string(want) != b.String() {
		t.Errorf("%s differs (%v): run with -update, and read the diff", path, err)
	}
}

// ours matches the powers that Drover's own words have.
var ours = regexp.MustCompile(`^(@starter|Closes #42|</?sub>|</details>|<details><summary>[\w ,:-]+</summary>|<!-- drover:status -->)$`)

func FuzzHostileTextStaysText(f *testing.F) {
	for _, seed := range texttest.Hostile {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, hostile string) {
		say := func(string) string { return hostile }
		for _, r := range gallery(say) {
			powers := slices.DeleteFunc(texttest.Powers(strings.TrimPrefix(r.markdown, report.Marker)), ours.MatchString)
			if len(powers) > 0 || strings.Contains(r.markdown, "\x1b") || !utf8.ValidString(r.markdown) {
				t.Errorf("%s has %q:\n%s", r.name, powers, r.markdown)
			}
		}
		subject, body := report.MergeMessage(sample(say))
		if powers := texttest.PlainPowers(subject + "\n.\n" + body); len(powers) > 0 || strings.Contains("\n"+body, "\nDrover-Seal") {
			t.Errorf("the merge message has %q or a forged trailer:\n%s\n%s", powers, subject, body)
		}
	})
}

func TestEverythingFits(t *testing.T) {
	huge := strings.Repeat("&世", 3000)
	task := sample(func(string) string { return huge })
	task.Runs = slices.Repeat(task.Runs, 50)
	task.History = slices.Repeat(task.History, 50)
	task.Notes = slices.Repeat([]string{huge}, 100)
	task.Waits = slices.Repeat([]engine.Wait{{Reason: huge}}, 100)
	review := task.Runs[1]
	review.Findings = slices.Repeat(review.Findings, 100)
	check := report.ReviewCheck(review, false)
	title, body := report.PullRequest(task)
	comment := report.Comment(task, flow, budgets)
	for _, page := range []string{comment, body, check.Summary} {
		if len(page)+len(report.Mark("123-4")) > 65535 || !utf8.ValidString(page) {
			t.Errorf("%d bytes that start with %s", len(page), text.Cut(page, 40))
		}
	}
	if len(title) > 255 || len(check.Title) > 255 || len(check.Annotations) != 50 {
		t.Errorf("titles of %d and %d bytes, and %d annotations", len(title), len(check.Title), len(check.Annotations))
	}
	if !strings.HasPrefix(comment, report.Marker) || !strings.Contains(comment, "/drover cancel") || !strings.Contains(comment, "did not fit") || !strings.Contains(body, "\nCloses #42\n") {
		t.Error("cutting lost what must stay")
	}
}

func TestPublicThreadsShowNoCostScreenOrOutput(t *testing.T) {
	blocked, failed := sample(same), sample(same)
	blocked.Holds = []engine.Hold{{Kind: engine.HoldDialog, Detail: "private"}, {Kind: engine.HoldTrouble, Detail: "private"}}
	failed.Phase, failed.Outcome, failed.Detail, failed.Confidential = engine.PhaseEnded, engine.OutcomeNeedsHuman, "private", true
	for _, task := range []engine.Task{blocked, failed} {
		for _, task.Repo.Private = range []bool{true, false} {
			all := report.Comment(task, flow, budgets) + report.TaskCheck(task, false).Summary + report.Reply(task, engine.Reply{Verb: engine.ShowStatus}) +
				report.Alert(task, engine.Alert{Kind: engine.AlertWaiting}) + report.Alert(task, engine.Alert{Kind: engine.AlertEscalated})
			if strings.Contains(all, "private") != task.Repo.Private || strings.Contains(all, "$") != task.Repo.Private {
				t.Errorf("private: %v\n%s", task.Repo.Private, all)
			}
		}
	}
}

func TestCommentIgnoresWhatTicks(t *testing.T) {
	task := sample(same)
	task.Phase, task.Run = engine.PhaseRunning, &engine.Run{Role: "implementer", Agent: "claude"}
	before := report.Comment(task, flow, budgets)
	task.Updated, task.Rechecks, task.Run.Spent, task.Run.Host = noon, 3, engine.Usage{Tokens: 999}, "worker-1"
	task.Timers = map[engine.Timer]time.Time{engine.TimerTimeout: noon}
	if after := report.Comment(task, flow, budgets); after != before {
		t.Errorf("it changed from\n%s\nto\n%s", before, after)
	}
}

func TestOperatorIsNotMentioned(t *testing.T) {
	task := sample(same)
	task.Approval.By = report.Operator
	if alert := report.Alert(task, engine.Alert{Kind: engine.AlertWaiting}); strings.Contains(alert, "@") {
		t.Error(alert)
	}
}

func TestMergeMessageEndsInTheReceipt(t *testing.T) {
	task := sample(same)
	task.Landing.Receipt = engine.Receipt{Issue: "d1", ApprovedBy: "starter", Commit: "c1", Checks: []string{"test", "lint"}, Seals: []string{"s1"}}
	subject, body := report.MergeMessage(task)
	want := "`Total` truncated. It now rounds.\n\nDrover-Task: acme/api#42\nDrover-Issue-Digest: d1\nDrover-Approved-By: starter\n" +
		"Drover-Commit: c1\nDrover-Check: test\nDrover-Check: lint\nDrover-Seal: s1"
	if subject != "Round prices half up (#43)" || body != want {
		t.Errorf("%s\n\n%s", subject, body)
	}
}

func TestAmounts(t *testing.T) {
	got := []string{
		report.Duration(0), report.Duration(200 * time.Second), report.Duration(2 * time.Hour), report.Duration(50 * time.Hour),
		report.Tokens(950), report.Tokens(12_500), report.Cost(engine.Usage{Unpriced: true}), report.Cost(engine.Usage{Cost: 2, Unpriced: true}),
	}
	if want := []string{"0s", "3m 20s", "2h", "2d 2h", "950", "12.5k", "unknown", "at least $2.00"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
