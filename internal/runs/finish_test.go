package runs_test

import (
	"strings"
	"testing"
	"time"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/evidence"
)

func TestARunBecomesOneSealedCommit(t *testing.T) {
	f := newFixture(t)
	f.wf.Policies.SignOff = true
	must(t, f.store.KeepLessons(t.Context(), engine.Key{RepoID: 7, Issue: 9}, "Run make first."))
	r := f.run(f.order(`git() { command git -c user.name=a -c user.email=a@invalid "$@"; }
echo "$AGENT_KEY" | tee leak; git add leak; git commit -qm one; git rm -q leak; git commit -qm two
echo fixed >fix; echo junk >ignored
finish --title "Fixes #5" --summary "Used $AGENT_KEY" --note "Tests need a database."`), engine.RunFinished)

	equal(t, "changes", f.changes(r), files{"fix": "fixed\n"})
	commit := f.inspect(r.Commit)
	equal(t, "parents", commit.Parents, []string{f.base})
	equal(t, "message", commit.Message, "Fixes issue #5\n\nUsed [redacted]\n\nSigned-off-by: drover[bot] <bot@invalid>\n")
	equal(t, "lesson", r.Lesson, "Tests need a database.")
	contains(t, f.sealed(r, evidence.Task), "It crashes.", "Tuesdays", "Run make first. (#9)", "## Why", "Change trunk")
	contains(t, f.sealed(r, evidence.Diff), "+fixed")
	contains(t, f.sealed(r, evidence.Contract), f.base, "AGENT_KEY", ".github/**")
	for _, name := range []string{evidence.Contract, evidence.Transcript, evidence.Verdict} {
		if sealed := f.sealed(r, name); sealed == "" || strings.Contains(sealed, agentKey) {
			t.Errorf("%s is empty or holds the key: %s", name, sealed)
		}
	}
	audit, err := f.archive.Verify(t.Context(), f.store, f.task.Key)
	equal(t, "audit", []any{audit.Intact(), len(audit.Runs), err}, []any{true, 1, nil})
}

func TestAFailedCommandIsRepairedInTheSameRun(t *testing.T) {
	f := newFixture(t)
	const build, test = "true", "cat answer ignored; grep -q 42 answer"
	f.wf.Verify, f.task.Lineage.Terms.Verify = []string{build}, []string{test, build}
	r := f.run(f.order(`echo forty-one >answer; echo 42 >ignored; finish; finish; echo 42 >answer; finish`), engine.RunFinished)

	contains(t, f.sealed(r, evidence.Transcript), "exited with status 1", "forty-one", "ignored: No such file")
	equal(t, "commands run", f.host.verified, []string{build, test, test, build, test})
	equal(t, "changes", f.changes(r), files{"answer": "42\n"})
	equal(t, "results", len(r.Proof.Commands), 2)

	again := f.order("finish")
	again.Inherit, f.host.verified = r.Commit, nil
	r = f.run(again, engine.RunFinished)
	equal(t, "commands run on a tree that passed", f.host.verified, []string(nil))
	equal(t, "reused", r.Proof.Commands[1].Reused, true)
}

func TestScopeViolationsGoBackToTheAgent(t *testing.T) {
	f := newFixture(t)
	f.task.Lineage.Terms.Scopes = []workflow.Scope{{Deny: []string{"README"}}}
	r := f.run(f.order(`echo x >.github/ci.yml; echo "$AGENT_KEY" >key; ln -s ../.. up; echo x >>README; echo ok >fix
finish; rm .github/ci.yml key up; git checkout -q README; finish`), engine.RunFinished)
	contains(t, f.sealed(r, evidence.Transcript), `".github/ci.yml" may not`, `"key" holds a value`, `"up" is a link`, `"README" may not`)
	equal(t, "changes", f.changes(r), files{"fix": "ok\n"})
}

func TestMaskedPathsAreRestored(t *testing.T) {
	f := newFixture(t)
	f.host.masked = []string{".github", "README"}
	r := f.run(f.order(`rm -r .github; : >README; echo x >README.md; finish`), engine.RunFinished)
	equal(t, "changes", f.changes(r), files{"README.md": "x\n"})
	r = f.run(f.order(`: >README; finish`), engine.RunFinished)
	equal(t, "commit", r.Commit, "")
}

func TestCriteria(t *testing.T) {
	f := newFixture(t)
	f.wf.Criteria = []workflow.Criterion{{Text: "It exists", Command: "test -e fix"}}
	f.approve("## Acceptance\n- [ ] No crash\n- Works on Windows\n")
	r := f.run(f.order(`touch other; finish --met "1=I say so"; finish --met "1=I say so" --met "2=ran it" --limitation "3=no Windows"
touch fix; finish --met "2=ran it" --limitation "3=no Windows" --limitation "no network"`), engine.RunFinished)
	contains(t, f.sealed(r, evidence.Transcript), "2. No crash\n3. Works on Windows", "`test -e fix` exited")
	equal(t, "criteria", r.Proof.Criteria, []engine.CriterionResult{
		{Text: "It exists", Met: true, Derived: true, Evidence: "test -e fix"},
		{Text: "No crash", Met: true, Evidence: "ran it"},
		{Text: "Works on Windows", Evidence: "no Windows"},
	})
	equal(t, "limitations", r.Proof.Limitations, []string{"Works on Windows: no Windows", "no network"})
}

func TestSteeringIsHandedOverBeforeARunFinishes(t *testing.T) {
	f := newFixture(t)
	f.wf.Verify = []string{"true"}
	steer := func(text string) {
		f.task.Steering = append(f.task.Steering, engine.Steering{ID: len(f.task.Steering) + 1, Remark: engine.Remark{By: "ann", Text: text}, Stored: time.Now()})
		f.record(engine.Command{Verb: engine.Steer})
	}
	steer("Use tabs.")
	f.host.onVerify = func() { steer("And be brief.") }
	r := f.run(f.order(`touch fix; finish --ack 1 --ack 2; finish --ack 1; finish --ack 2`), engine.RunFinished)

	contains(t, f.sealed(r, evidence.Transcript), "ann: Use tabs.", "ann: And be brief.")
	equal(t, "acknowledged", r.Steered, []int{1, 2})
	equal(t, "first report", <-f.reports, engine.RunReport{Run: r.Run, Delivered: []int{1}})
	equal(t, "second report", <-f.reports, engine.RunReport{Run: r.Run, Acknowledged: []int{1}})
}

func TestAPlanIsCheckedAndItsRunChangesNothing(t *testing.T) {
	f := newFixture(t)
	order := f.order(`plan() { printf 'tasks:\n- {id: a, title: A, body: Do A.}\n- {id: b, title: B, body: Do B., depends_on: [%s]}\n' $1 >plan.yaml; }
plan nowhere; finish --plan plan.yaml; plan a; finish --plan plan.yaml`)
	order.MayPlan = true
	r := f.run(order, engine.RunFinished)
	contains(t, f.sealed(r, evidence.Transcript), "nowhere")
	body, err := f.store.Blob(t.Context(), r.Plan.Items[1].Body)
	equal(t, "plan", []any{r.Commit, string(body), err}, []any{"", "Do B.", nil})
}

func TestAReviewSeesTheChangeAndLeavesNone(t *testing.T) {
	f := newFixture(t)
	seen := f.open(files{"first": strings.Repeat("old line\n", 20)})
	f.task.PR.Head = f.Commit(f.task.Branch, files{"second": "new line\n"}, seen)
	f.Commit("trunk", files{"unrelated": "x"}, f.base)

	r := f.run(f.review(`echo x >first; finish --verdict object --summary "Not yet" --finding "first:3:Why?"`), engine.RunFinished)
	equal(t, "result", []string{r.Start, r.Commit, r.Verdict}, []string{f.task.PR.Head, "", "object"})
	task := f.sealed(r, evidence.Task)
	contains(t, task, "Look closely.", "+old line", "+new line", "approve, object, escalate")
	equal(t, "the base's own commits are in the diff", strings.Contains(task, "unrelated"), false)

	again := f.review(`finish --verdict approve`)
	again.Brief = engine.Brief{Reviewed: seen, Verdicts: []string{r.Run}}
	task = f.sealed(f.run(again, engine.RunFinished), evidence.Task)
	contains(t, task, "+new line", "first:3: Why?")
	equal(t, "a later round repeats the diff", strings.Contains(task, "+old line"), false)
}

func TestAFixRoundStartsAtAPersonsPush(t *testing.T) {
	f := newFixture(t)
	theirs := f.Commit(f.task.Branch, files{"theirs": "x"}, f.open(files{"ours": "x"}))
	f.Git("branch", "-m", "trunk", "main")
	order := f.order(`cat theirs >fix; finish`)
	order.Brief.Failures = []engine.Check{{Name: "unit"}}
	r := f.run(order, engine.RunFinished)
	equal(t, "parents", f.inspect(r.Commit).Parents, []string{theirs})
	contains(t, f.sealed(r, evidence.Task), "unit", "FAIL with [redacted]")
}

func TestAConflictRound(t *testing.T) {
	f := newFixture(t)
	head := f.open(files{"README": "ours\n"})
	base := f.Commit("trunk", files{"README": "theirs\n", ".github/ci.yml": "ci"}, f.base)
	order := f.order(`finish; echo both >README; echo evil >.github/ci.yml; finish; printf ci >.github/ci.yml; finish`)
	order.Brief.Conflict = true
	r := f.run(order, engine.RunFinished)
	contains(t, f.sealed(r, evidence.Transcript), `"README" still has conflict markers`, `".github/ci.yml" may not`)
	equal(t, "parents", f.inspect(r.Commit).Parents, []string{head, base})
	equal(t, "changes", f.changes(r), files{"README": "both\n", ".github/ci.yml": "ci"})
}

func TestACommandDecides(t *testing.T) {
	f := newFixture(t)
	for script, want := range map[string]string{
		"echo fine":                                            "approve",
		"echo approve; echo no; exit 3":                        "object",
		"echo why; printf 'escalate\r\n'":                      "escalate",
		`"$DROVER_BIN" agent finish --verdict approve; exit 1`: "object",
	} {
		review := f.wf.Decisions["review"]
		review.Impl = workflow.Impl{Type: workflow.ImplExec, Command: []string{"sh", "-c", script}}
		f.wf.Decisions["review"] = review
		order := f.review("")
		order.Agent = ""
		equal(t, script, f.run(order, engine.RunFinished).Verdict, want)
	}
}
