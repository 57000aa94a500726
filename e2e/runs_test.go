package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover/internal/files"
	"drover/internal/githubtest"
	"drover/internal/rig"
	"drover/internal/sandbox"
)

// eventually waits for something on the host, which sends no signal.
func (w *world) eventually(what string, done func() bool) {
	w.t.Helper()
	for !done() {
		select {
		case <-w.ctx.Done():
			w.t.Fatalf("waiting until %s: %v", what, w.ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func TestTaskFileHoldsTheThreadAndItsImages(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, o rig.Options) {
		o.Workflow, o.Repo.Private = unreviewed("")+"verify: [make test]\n", true
		o.Repo.Files = githubtest.Files{".github/pull_request_template.md": "## Why\n"}
		stage := newStage(t, o)
		const png = "\x89PNG\r\n\x1a\npixels"
		s := stage.file("It crashes", fmt.Sprintf("See ![](%s) and ![](%s).<!-- hidden order -->",
			stage.Repo.Attach([]byte(png)), stage.Repo.Attach([]byte(png+strings.Repeat("x", 6<<20)))))
		s.issue.Comment("reporter", "Reproduce it with -x.")
		s.GitHub.Advance(time.Second)
		s.App.Hold()
		s.issue.Label(rig.Writer, rig.Label)
		s.GitHub.Advance(time.Second)
		s.issue.Comment("reporter", "A late wish.")
		s.issue.Comment(rig.Writer, "Keep it small.")
		s.issue.Edit("reporter", "It crashes", s.issue.State().Body+" A later text.")
		s.App.Release(nil)

		agent := s.next("implementer")
		contains(t, "the task", agent.Task, "Reproduce it with -x.", "Keep it small.", "image-1.png", "not read", "## Why", "Configure Drover", "make test")
		lacks(t, "the task", agent.Task, "hidden order", "A late wish.", "A later text.")
		contains(t, "the image", agent.Sh(`cat "${DROVER_TASK_FILE%/*}/image-1.png"`).Output, "pixels")
	})
}

func TestRepairsProofAcceptanceAndAudit(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, o rig.Options) {
		o.Workflow = reviewed("dry_run: false, require_acceptance: true") + "verify: [grep hello greeting.txt]\n"
		s := newStage(t, o).
			file("Greet", "## Acceptance\n- `grep hello greeting.txt` passes\n- It is polite\n- It works on Windows\n")
		s.issue.Label(rig.Writer, rig.Label)
		s.greenCI()
		agent := s.next("implementer")
		agent.Print("Thinking aloud\n")
		agent.Sh(`echo helo > greeting.txt; echo x > .github/ci.yml; ln -s /etc out; echo "ghp_$1" > token; git init -q sub; git -C sub -c user.name=a -c user.email=a@b commit -qm a --allow-empty`,
			"aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5")
		contains(t, "the answer", s.refused(agent), `".github/ci.yml"`, `"out"`, `"token"`, `"sub"`)
		agent.Sh("rm -rf .github/ci.yml out token sub")
		contains(t, "the answer", s.refused(agent), "2. It is polite", "3. It works on Windows")
		claims := []string{"--met", "2=It says hello", "--limitation", "3=There is no Windows here"}
		contains(t, "the answer", s.refused(agent, claims...), "grep hello greeting.txt", "status 1")
		pull := s.change(agent, "greeting.txt", "hello\n", claims...)
		check := s.checked(pull.Head(), "drover/verify")
		contains(t, "the check", check.Summary, "grep hello greeting.txt", "It says hello", "There is no Windows here")

		reviewer := s.next("reviewer")
		reviewer.Write("greeting.txt", "the reviewer's\n")
		reviewer.Verdict("approve")
		s.held("requires a person to accept")
		s.accept(s.issue)
		merge := s.lands()
		if got, _ := s.Repo.File(merge.Commit, "greeting.txt"); got != "hello\n" {
			t.Errorf("merged %q", got)
		}
		seal := regexp.MustCompile(`[0-9a-f]{64}`).FindString(check.Summary)
		contains(t, "the merge commit", s.Repo.Commit(merge.Commit).Message,
			"Drover-Commit: "+pull.Head(), "Drover-Check: test", "Drover-Accepted-By: "+rig.Writer, "Drover-Seal: "+seal)
		contains(t, "the comment", s.says(s.issue, "Receipt"), pull.Head(), seal[:12])
		contains(t, "the log", s.cli("log", "-t", name(s.issue)), "sent back: This change cannot be pushed", "exited with status 1", "Thinking aloud")
		contains(t, "the report", s.cli("report"), "100% (1/1)  0% (0/1)") // commands, and criteria
		s.eventually("the checkout is gone", func() bool { return !files.Exists(agent.Dir) })

		before := s.cli("status", "--json", name(s.issue))
		s.Stop(syscall.SIGTERM)
		s.cli("rebuild")
		must(t, s.Start(s.ctx))
		if after := s.cli("status", "--json", name(s.issue)); after != before {
			t.Errorf("the rebuilt task is\n%s\nand was\n%s", after, before)
		}
		s.Stop(syscall.SIGTERM)

		patch := filepath.Join(s.Home, "evidence", agent.Run, "diff.patch")
		must(t, os.Chmod(patch, 0o600))
		must(t, os.WriteFile(patch, []byte("nothing\n"), 0o600))
		out, err := s.Command(s.ctx, "verify", name(s.issue)).CombinedOutput()
		if err == nil {
			t.Error("verify passes altered evidence")
		}
		contains(t, "the audit", string(out), agent.Run, "diff.patch")
	})
}

func TestSandboxedRepositoryGetsWhatTheHostGivesAndIsReleased(t *testing.T) {
	t.Parallel()
	if err := sandbox.Check(t.Context()); err != nil {
		t.Skip(err)
	}
	fixtures, record := t.TempDir(), filepath.Join(t.TempDir(), "record")
	must(t, os.WriteFile(filepath.Join(fixtures, "data"), []byte("fixture\n"), 0o600))
	s := newStage(t, rig.Options{
		Repo: githubtest.RepoOptions{Files: githubtest.Files{".gitignore": "deps\n"}},
		Workflow: unreviewed("") + `setup: ['cat "$FIXTURES/data" > deps']
verify: ['grep fixture deps && test "$DATABASE" = up']
`,
		Env: []string{"ACME_TOKEN=registry-token-value"},
		Config: map[string]any{"sandbox": true, "retention": map[string]any{"checkouts": "1s"}, "repo_settings": map[string]any{"acme/*": map[string]any{
			"env":      map[string]string{"NPM_TOKEN": "$ACME_TOKEN", "FIXTURES": fixtures},
			"mounts":   []any{map[string]string{"path": fixtures}},
			"services": []any{map[string]string{"start": "echo start >> " + record + "; echo DATABASE=up", "stop": "echo stop >> " + record}},
		}}},
	}).begin()
	recorded := func(want string) {
		t.Helper()
		s.eventually("the service has had "+want, func() bool {
			got, _ := os.ReadFile(record)
			return strings.Join(strings.Fields(string(got)), " ") == want
		})
	}

	agent := s.next("implementer")
	contains(t, "what the agent has", agent.Sh(`cat deps; echo "$NPM_TOKEN $DATABASE [$ACME_TOKEN]"; touch "$FIXTURES/new" || echo refused`).Output,
		"fixture", "registry-token-value up []", "refused")
	agent.Write("a.txt", "registry-token-value\n")
	lacks(t, "the answer", s.refused(agent), "registry-token-value")
	pull := s.change(agent, "a.txt", "a\n")
	recorded("start stop")
	s.eventually("the checkout is gone", func() bool { return !files.Exists(agent.Dir) })

	s.order("steer Say b")
	agent = s.next("implementer")
	contains(t, "the new checkout", agent.Sh(`cat deps a.txt; echo "$DATABASE"`).Output, "fixture\na\nup")
	agent.Write("a.txt", "b\n")
	s.order("cancel")
	recorded("start stop start stop")

	s.order("retry")
	agent = s.next("implementer")
	contains(t, "the inherited work", agent.Sh("cat a.txt").Output, "b")
	s.change(agent, "c.txt", "c\n")
	s.pass(pull)
	s.lands()
}

func TestFailedSetupSaysWhy(t *testing.T) {
	onEveryBackend(t, func(t *testing.T, o rig.Options) {
		o.Workflow, o.Repo.Private = unreviewed("")+"setup: ['echo no such $((6*7)); exit 4']\n", true
		s := newStage(t, o).begin()
		contains(t, "the comment", s.held("setup command"), "status 4", "no such 42")
	})
}
