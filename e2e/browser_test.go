package e2e

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"drover/internal/browsertest"
	"drover/internal/githubtest"
	"drover/internal/rig"
	"drover/internal/sandbox"
)

// dawdler implements only once it has been told to go on. Until then it waits for a minute.
const dawdler = `#!/bin/sh
[ -z "$DROVER_VERDICTS" ] || exec "$DROVER_BIN" agent finish --verdict "${DROVER_VERDICTS%%,*}" --summary "It looks right."
echo "Thinking about the greeting"
grep -q "Go on and say hello" "$DROVER_TASK_FILE" || exec sleep 60
echo hello > greeting.txt
exec "$DROVER_BIN" agent finish --title "Add the greeting" --summary "It says hello."
`

func TestInABrowserFromAnEmptyHomeToAMerge(t *testing.T) {
	t.Parallel()
	b := browsertest.Start(t)
	r, err := rig.New(rig.Options{Programs: programs, Workflow: live, Empty: true, GitHub: githubtest.Options{LoopbackHooks: true}})
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	defer cancel()
	w := &world{Rig: r, t: t, ctx: ctx}
	w.Repo.AddRuleset(w.Repo.DefaultBranch(), githubtest.Rules{Checks: []string{"test"}}) // or Drover waits a minute for more
	w.greenCI()
	printed := w.serveAndListen()

	b.Open(printed("/?key="))
	w.setUp(b)
	w.App = w.GitHub.Apps()[0]
	admin := printed("admin=http://")

	b.Open(admin)
	b.Sees("h1", "Sign in")
	b.Look("signed-out")
	b.Open(strings.TrimSpace(w.cli("dashboard")))
	b.Sees("#welcome", rig.Label)
	b.Sees(".pulse .on", "Live")
	b.Look("empty")

	issue := w.label("The greeting is missing", "Please add greeting.txt.")
	b.Sees("#running .row", "The implementer is at work")
	b.Click("#running .row")
	b.Click("#tab-screen")
	b.Sees(".terminal", "Thinking about the greeting")
	b.Look("screen")

	b.Click("#open-cancel")
	b.Click("#do-cancel")
	b.Sees("#headline", "Cancelled")
	w.says(issue, "cancelled")
	b.Look("cancelled")

	b.Click("#open-retry")
	b.Type("#retry textarea", "Go on and say hello")
	b.Look("retry")
	b.Click("#do-retry")
	b.Sees("#headline", "Merged")
	b.Sees(".graph .here", "merged")
	w.merged(issue)
	if got, _ := w.Repo.File(w.Repo.DefaultBranch(), "greeting.txt"); got != "hello\n" {
		t.Errorf("merged %q", got)
	}
	b.Click("#tab-diff")
	b.Sees(".file .add", "+hello")
	b.Look("diff")

	contains(t, "/metrics", w.scrape(admin), `drover_tasks{group="done"} 1`, `drover_task_duration_seconds_count{outcome="cancelled"} 1`,
		`drover_webhook_duration_seconds_count{code="200"}`, `drover_github_call_duration_seconds_count{code="200",method="PUT"} 1`)
}

// serveAndListen runs drover serve. The function that it returns waits for the
// next word in its output that has some text, and gives the address in that word.
func (w *world) serveAndListen() func(text string) string {
	serve := w.Command(context.WithoutCancel(w.ctx), "serve")
	serve.Env = append(serve.Env, "DROVER_API_URL="+w.GitHub.APIURL)
	out, err := serve.StdoutPipe()
	must(w.t, err)
	serve.Stderr = serve.Stdout
	must(w.t, serve.Start())
	var said strings.Builder
	addresses := make(chan string, 100)
	go func() {
		defer close(addresses)
		words := bufio.NewScanner(io.TeeReader(out, &said))
		for words.Split(bufio.ScanWords); words.Scan(); {
			if strings.Contains(words.Text(), "http://") && len(addresses) < cap(addresses) {
				addresses <- words.Text()
			}
		}
	}()
	w.t.Cleanup(func() {
		_ = serve.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended
		for word := range addresses {
			w.t.Log(word)
		}
		if err := serve.Wait(); err != nil || w.t.Failed() {
			w.t.Errorf("drover serve ended with %v, and said:\n%s", err, &said)
		}
	})
	return func(text string) string {
		w.t.Helper()
		for {
			select {
			case word, running := <-addresses:
				if !running {
					w.t.Fatalf("drover serve ended without printing %q", text)
				}
				if strings.Contains(word, text) {
					return word[strings.Index(word, "http://"):]
				}
			case <-w.ctx.Done():
				w.t.Fatalf("drover serve does not print %q", text)
			}
		}
	}
}

// setUp goes through the manifest flow, first with an agent that does not work.
func (w *world) setUp(b *browsertest.Browser) {
	program := func(script string) string {
		path := filepath.Join(w.t.TempDir(), "agent")
		must(w.t, os.WriteFile(path, []byte(script), 0o700))
		return path
	}
	port := b.Value(`document.querySelector(".option:has([value=webhook]) code").textContent`)
	w.GitHub.Tunnel("https://tunnel.test", "http://"+port)
	b.Set("[name=org]", "acme")
	b.Click("[value=webhook]")
	b.Type("[name=public_url]", "https://tunnel.test")
	b.Set("[name=backend]", "local")
	b.Set("[name=agent]", "custom")
	b.Set("[name=program]", program("#!/bin/sh\necho Please log in\n"))
	b.Look("setup-choose")
	b.Click("#continue")
	b.Sees("#create", "")
	b.Look("setup-handoff")
	b.Click("#create")
	b.Click("#register")

	// This page reloads itself each second, which a click could miss.
	install := b.Value(`document.querySelector("a#install").href`)
	b.Look("setup-progress")
	b.Open(install)
	b.Click("button#install")

	b.Sees("h1", "One thing to fix")
	b.Until(`!document.querySelector("[http-equiv=refresh]")`)
	b.Look("setup-failed")
	b.Set("[name=program]", program(dawdler))
	if sandbox.Check(w.ctx) != nil {
		b.Click("summary")
		b.Click("[name=no_sandbox]")
	}
	b.Click("#retry")
	b.Sees("#done", "Drover is ready")
	b.Look("setup-done")
}

func (w *world) scrape(admin string) string {
	req, err := http.NewRequestWithContext(w.ctx, http.MethodGet, admin+"/metrics", nil)
	must(w.t, err)
	req.Header.Set("Authorization", "Bearer "+w.token())
	resp, err := http.DefaultClient.Do(req)
	must(w.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(w.t, err)
	return string(body)
}
