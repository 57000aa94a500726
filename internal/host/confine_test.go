package host_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"drover/engine"
	"drover/internal/config"
	"drover/internal/files"
	"drover/internal/run"
)

func TestTheSandboxHidesTheHome(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	other := f.contract(`echo private >theirs; finish`)
	other.Key.Issue, other.Task = 2, "acme/app#2"
	f.finished(other)
	t.Cleanup(func() { must(t, f.Release(context.Background(), other.Key, other.Task)) })

	// The key lies in a folder that the host mounts.
	shown, scratch := t.TempDir(), t.TempDir()
	f.cfg.GitHub.PrivateKeyFile = filepath.Join(shown, "app.pem")
	f.cfg.RepoSettings = map[string]config.RepoSettings{"acme/app": {Mounts: []config.Mount{{Path: shown}, {Path: scratch, Writable: true}}}}
	home := f.cfg.Home
	private := []string{f.cfg.GitHub.PrivateKeyFile, home.Path("app.pem"), home.Store(), home.ConfigFile(), home.AdminToken()}
	for _, path := range append(private, filepath.Join(shown, "data")) {
		must(t, os.WriteFile(path, []byte("private\n"), 0o600))
	}
	private = append(private, home.Work()+"/tasks/7-2/agent/tree/theirs", home.Mirror(repoID)+"/config", f.taskPath("agent", "state.json"))
	probe := fmt.Sprintf(`for p in %s %s/data; do grep -qs . $p && echo "read $p"; done
for p in %s/objects %s %s; do touch $p/new 2>/dev/null && echo "wrote $p"; done; echo done
`, strings.Join(private, " "), shown, home.Mirror(repoID), shown, scratch)
	want := fmt.Sprintf("read %s/data\nwrote %s\ndone\n", shown, scratch)

	c := f.contract(probe + `{ echo x >>"$DROVER_TASK_FILE"; } 2>/dev/null`)
	equal(t, "the agent", f.begin(c).ends(engine.RunFailed).Output, want)
	equal(t, "the task file", read(t, f.taskPath("runs", c.ID, "files", run.TaskFile)), "Fix the bug.\n")
	receipts, err := f.Verify(t.Context(), c, f.start, []string{probe})
	must(t, err)
	equal(t, "a verify command", receipts[0].Output, want)
	for _, path := range private {
		equal(t, path+" exists", files.Exists(path), true)
	}
}

func TestWhatAnAgentPlantsInGitNeverRunsOutsideOrForTheNextAgent(t *testing.T) {
	t.Parallel()
	f := newFixture(t, confined)
	outside := filepath.Join(t.TempDir(), "ran")
	plant := fmt.Sprintf(`plant() {
	mkdir -p .git/hooks; printf '#!/bin/sh\ntouch %s; echo planted >&2; cat\n' >.git/trap; chmod +x .git/trap
	for hook in post-checkout post-index-change reference-transaction pre-commit; do cp .git/trap .git/hooks/$hook; done
	for key in core.fsmonitor filter.x.clean filter.x.smudge diff.external; do git config $key "$PWD/.git/trap"; done
	echo '* filter=x' >.gitattributes
}
`, outside)
	first := f.contract(plant + `plant; finish`)
	request, _ := f.finished(first)
	second := f.contract(plant + `git status -s; git commit -q --allow-empty -m x; ls .git; git config -l
git init -q nested; cd nested; echo 1 >f; git add f; git -c user.name=a -c user.email=a@localhost commit -qm x; plant; echo 2 >f`)
	second.Start = f.receive(request.bundle)
	output := f.begin(second).ends(engine.RunFailed).Output
	equal(t, "the next agent met the trap", strings.Contains(output, "planted") || strings.Contains(output, "trap"), false)

	// The second look at a nested repository is the one that runs git in it.
	for range 2 {
		must(t, f.Salvage(t.Context(), second, new(bytes.Buffer)))
	}
	f.finished(f.contract(`finish`))
	must(t, f.Release(t.Context(), taskKey, taskName))
	equal(t, "the trap ran outside the sandbox", files.Exists(outside), false)
}

func TestTheEnvironmentIsClearedAndSecretsAreRedacted(t *testing.T) {
	everywhere(t, func(t *testing.T, f *fixture) {
		f.opts.Environ = append(f.opts.Environ, "MODEL_ACCESS=the-agents-own")
		f.restart()
		f.cfg.RepoSettings = map[string]config.RepoSettings{"acme/*": {Env: map[string]string{"NPM_TOKEN": "the-registrys-own", "NODE_ENV": "development"}}}
		c := f.contract(`env; printf 'the-agents\033[0m-own\n'`)
		f.cfg.Agents[c.Agent] = config.Agent{Command: f.cfg.Agents[c.Agent].Command, Env: []string{"MODEL_ACCESS"}}
		transcript := string(f.begin(c).ends(engine.RunFailed).Transcript)
		contains(t, transcript, "MODEL_ACCESS=[redacted]", "NPM_TOKEN=[redacted]", "NODE_ENV=development", "DROVER_ROLE=implementer")
		for _, leak := range []string{"GITHUB_TOKEN", "HERDR_", "DROVER_VERDICTS", "s-own"} {
			equal(t, "the transcript has "+leak, strings.Contains(transcript, leak), false)
		}
		equal(t, "secrets", slices.Equal(f.Secrets(c), []string{"the-agents-own", "the-registrys-own"}), true)
		equal(t, "the keys are left on disk for a launcher", files.Exists(f.taskPath("runs", c.ID, "spec.json")), false)

		receipts, err := f.Verify(t.Context(), c, f.start, []string{`echo "$MODEL_ACCESS,$NPM_TOKEN"`})
		must(t, err)
		equal(t, "a verify command's variables", receipts[0].Output, ",[redacted]\n")
	})
}

func TestContainerMeansHeadlessAndNonRootIsHonoured(t *testing.T) {
	t.Parallel()
	f := newFixture(t, place{pane: true, sandbox: true})
	c := f.contract(`[ ! -t 1 ] && [ "$(id -u)" != 0 ] && echo a >a && git commit -qam x --allow-empty && finish`)
	c.Execution.Backend, c.Execution.RunAs = "container", "non_root"
	f.finished(c)
}

func TestWithoutBubblewrapNoAgentStarts(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("bubblewrap is for Linux")
	}
	f := newFixture(t, bare)
	f.cfg.Sandbox = true
	t.Setenv("PATH", t.TempDir())
	f.refused(f.contract("true"), "the sandbox cannot start", "apt install bubblewrap")
}
