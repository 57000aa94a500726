package e2e

import (
	"bytes"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"drover/internal/rig"
)

func TestOperatorRunsAPromptAndAuditsIt(t *testing.T) {
	t.Parallel()
	w := start(t, rig.Options{Workflow: live})
	w.greenCI()

	var progress bytes.Buffer
	following := w.Command(w.ctx, "run", rig.RepoName, "--prompt", "-")
	following.Stdin, following.Stdout, following.Stderr = strings.NewReader("# Add a greeting\n\nIn greeting.txt.\n"), &progress, &progress
	must(t, following.Start())
	triager := w.agent("triager")
	contains(t, "the triager's task", triager.Task, "Add a greeting", "In greeting.txt.")
	triager.Verdict("accept")
	implementer := w.agent("implementer")
	implementer.Write("greeting.txt", "hello\n")
	implementer.Finish("--title", "Add the greeting", "--note", "Greetings are in lower case.")
	w.oblige("reviewer")
	if err := following.Wait(); err != nil {
		t.Fatalf("drover run: %v\n%s", err, &progress)
	}
	contains(t, "the progress", progress.String(), "Opened pull request", "Merged")

	issue := w.Repo.Issue(1)
	w.says(issue, "started by the operator")
	contains(t, "the pull request", w.merged(issue).Pull.Body, "Greetings are in lower case.", "not verified locally")
	contains(t, "the report", w.cli("report"), rig.RepoName, "100% (1/1)")
	w.cli("backup", filepath.Join(t.TempDir(), "copy.db"))

	w.Stop(syscall.SIGTERM)
	contains(t, "the rebuild", w.cli("rebuild"), "journal: 1")
	contains(t, "the audit", w.cli("verify", name(issue)), "the hash chain holds", "seal")
}
