// Package e2e tests the drover program from outside, as GitHub, people and agents meet it.
package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover/app/api"
	"drover/herdr/herdrtest"
	"drover/internal/config"
	"drover/internal/githubtest"
	"drover/internal/report"
	"drover/internal/rig"
)

var programs rig.Programs

func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	dir, err := os.MkdirTemp("", "e2e")
	if err == nil {
		defer os.RemoveAll(dir)
		programs, err = rig.Build(dir, strings.Fields(os.Getenv("DROVER_TEST_BUILD_FLAGS"))...)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// live is the default workflow with the merge switched on.
const live = "extends: default\npolicies: { dry_run: false }\n"

// patience ends a test that waits for something that does not come.
const patience = 90 * time.Second

// world is a running rig whose methods fail the test. Its base branch requires the check "test".
type world struct {
	*rig.Rig
	t   *testing.T
	ctx context.Context
}

func start(t *testing.T, o rig.Options) *world {
	t.Helper()
	o.Programs = programs
	if err := rig.CheckTemporal(); o.Fleet != nil && err != nil {
		t.Skip(err)
	}
	r, err := rig.New(o)
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(func() {
		cancel()
		if log := r.Log(); t.Failed() || strings.Contains(log, "internal error") || strings.Contains(log, "DATA RACE") {
			t.Errorf("drover serve said:\n%s", log)
		}
		must(t, r.Close())
	})
	r.Repo.AddRuleset(r.Repo.DefaultBranch(), githubtest.Rules{Checks: []string{"test"}})
	must(t, r.Start(ctx))
	return &world{Rig: r, t: t, ctx: ctx}
}

// onEveryBackend gives a test the options for each backend.
func onEveryBackend(t *testing.T, test func(*testing.T, rig.Options)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		test(t, rig.Options{Config: map[string]any{}})
	})
	t.Run("herdr", func(t *testing.T) {
		t.Parallel()
		test(t, rig.Options{Config: map[string]any{"backend": "herdr"}, Env: []string{"HERDR_SOCKET_PATH=" + herdrtest.Start(t).Socket}})
	})
	t.Run("fleet", func(t *testing.T) {
		t.Parallel()
		test(t, rig.Options{Config: map[string]any{}, Fleet: &rig.FleetOptions{Workers: 2}})
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// label files an issue and has a writer label it.
func (w *world) label(title, body string) *githubtest.Issue {
	issue := w.Repo.OpenIssue("reporter", title, body)
	issue.Label(rig.Writer, rig.Label)
	return issue
}

// greenCI has every new commit pass.
func (w *world) greenCI() {
	w.Repo.OnCommit(func(_, sha string) { w.Repo.Check(sha, "test", "success") })
}

// agent waits for the next launch, which must be of the role.
func (w *world) agent(role string) *rig.Agent {
	w.t.Helper()
	agent, err := w.NextAgent(w.ctx)
	if err != nil {
		w.t.Fatalf("waiting for the %s: %v", role, err)
	}
	if agent.Role != role {
		w.t.Fatalf("the %s was launched, want the %s", agent.Role, role)
	}
	return agent
}

// oblige has the next agents, which must be of these roles, do the obvious.
func (w *world) oblige(roles ...string) {
	w.t.Helper()
	for _, role := range roles {
		rig.Oblige(w.agent(role))
	}
}

func (w *world) gone(agent *rig.Agent) {
	w.t.Helper()
	select {
	case <-agent.Gone():
	case <-w.ctx.Done():
		w.t.Fatalf("the %s is still running", agent.Role)
	}
}

// until waits for something to be true of GitHub.
func (w *world) until(what string, done func() bool) {
	w.t.Helper()
	if err := w.GitHub.Wait(w.ctx, done); err != nil {
		w.t.Fatalf("waiting until %s: %v", what, err)
	}
}

func (w *world) pull(issue *githubtest.Issue) *githubtest.Pull {
	w.t.Helper()
	pull, err := w.Repo.WaitPull(w.ctx, fmt.Sprint("agent/issue-", issue.Number))
	must(w.t, err)
	return pull
}

// statusComments returns the texts of Drover's comments that have its marker.
func (w *world) statusComments(issue *githubtest.Issue) (bodies []string) {
	for _, c := range issue.CommentsBy(w.App.Login()) {
		if strings.HasPrefix(c.Body, report.Marker) {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}

// says waits until the task's comment has some text, in any letter case, and returns it.
func (w *world) says(issue *githubtest.Issue, text string) (comment string) {
	w.t.Helper()
	err := w.GitHub.Wait(w.ctx, func() bool {
		comment = strings.Join(w.statusComments(issue), "\n")
		return strings.Contains(strings.ToLower(comment), strings.ToLower(text))
	})
	if err != nil {
		w.t.Fatalf("the comment does not come to say %q:\n%s", text, comment)
	}
	return comment
}

// merged waits for the issue's merge, and returns the stand-in's record of it.
func (w *world) merged(issue *githubtest.Issue) githubtest.Merge {
	w.t.Helper()
	closes := func(m githubtest.Merge) bool {
		return slices.ContainsFunc(m.Issues, func(i githubtest.IssueState) bool { return i.Number == issue.Number })
	}
	w.until("the pull request is merged", func() bool { return slices.ContainsFunc(w.GitHub.Merges(), closes) })
	merges := w.GitHub.Merges()
	return merges[slices.IndexFunc(merges, closes)]
}

func (w *world) crashAndRestart() {
	w.t.Helper()
	w.Stop(syscall.SIGKILL)
	must(w.t, w.Start(w.ctx))
}

// cli runs a command that must succeed.
func (w *world) cli(args ...string) string {
	w.t.Helper()
	out, err := w.Command(w.ctx, args...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("drover %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func (w *world) token() string {
	w.t.Helper()
	token, err := api.ReadToken(config.Home(w.Home))
	must(w.t, err)
	return token
}

func (w *world) roles() (roles []string) {
	for _, agent := range w.Agents() {
		roles = append(roles, agent.Role)
	}
	return roles
}

func name(issue *githubtest.Issue) string { return fmt.Sprintf("%s#%d", rig.RepoName, issue.Number) }

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}
