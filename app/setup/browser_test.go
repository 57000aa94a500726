package setup

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/html"

	"drover/internal/agentcmd"
	"drover/internal/catchup/smeetest"
	"drover/internal/config"
	"drover/internal/githubtest"
	"drover/internal/sandbox"
)

func TestMain(m *testing.M) {
	agentcmd.RunIfCalled()
	os.Exit(m.Run())
}

// operator is a person with a terminal and a browser.
type operator struct {
	t    *testing.T
	ctx  context.Context
	gh   *githubtest.Server
	repo *githubtest.Repo
	smee *smeetest.Server
	home config.Home

	link      string // as printed
	interrupt func()
	result    func() (config.Config, error)

	browser *http.Client
	at      *url.URL
	status  int
	text    string
	page    *html.Node
}

func newOperator(t *testing.T) *operator {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	jar, _ := cookiejar.New(nil)
	o := &operator{
		t: t, ctx: ctx, gh: githubtest.New(t, githubtest.Options{LoopbackHooks: true}), smee: smeetest.New(t),
		home: config.Home(filepath.Join(t.TempDir(), "home")), browser: &http.Client{Jar: jar},
	}
	o.repo = o.gh.CreateRepo("acme/app", githubtest.RepoOptions{})
	o.start()
	return o
}

type terminal chan string

var printedLink = regexp.MustCompile(`http://\S+key=\S+`)

func (out terminal) Write(p []byte) (int, error) {
	if link := printedLink.Find(p); link != nil {
		out <- string(link)
	}
	return len(p), nil
}

// start runs set-up and opens the address that it prints.
func (o *operator) start() {
	ctx, cancel := context.WithCancel(o.ctx)
	out, ended := make(terminal, 1), make(chan struct{})
	result := sync.OnceValues(func() (config.Config, error) {
		defer close(ended)
		return Run(ctx, Options{Home: o.home, Out: out, Listen: "127.0.0.1:0", Admin: "127.0.0.1:0", APIURL: o.gh.APIURL, Smee: o.smee.URL})
	})
	go result() //nolint:errcheck // read through o.result
	o.result, o.interrupt = result, func() { cancel(); <-ended }
	o.t.Cleanup(o.interrupt)
	select {
	case o.link = <-out:
		o.open(o.link)
	case <-ended:
		o.t.Fatal(result())
	}
}

func (o *operator) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *operator) load(resp *http.Response, err error) {
	o.t.Helper()
	o.must(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	o.must(err)
	o.at, o.status, o.text = resp.Request.URL, resp.StatusCode, html.UnescapeString(string(body))
	o.page, err = html.Parse(strings.NewReader(string(body)))
	o.must(err)
}

func (o *operator) open(address string) {
	o.t.Helper()
	o.load(o.browser.Get(address))
}

func attribute(n *html.Node, name string) (string, bool) {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val, true
		}
	}
	return "", false
}

// await reloads a page that refreshes itself, until it has an element with an id.
func (o *operator) await(want string) *html.Node {
	o.t.Helper()
	for {
		for n := range o.page.Descendants() {
			if id, _ := attribute(n, "id"); id == want {
				return n
			}
		}
		if !strings.Contains(o.text, `http-equiv="refresh"`) || o.ctx.Err() != nil {
			_, shown, _ := strings.Cut(o.text, "<h1")
			o.t.Fatalf("no %v at %s:\n%s", want, o.at, shown)
		}
		time.Sleep(20 * time.Millisecond)
		o.open(o.at.String())
	}
}

// click follows a link, or submits a button's form with some fields changed.
func (o *operator) click(id string, changes url.Values) {
	o.t.Helper()
	form := o.await(id)
	if href, isLink := attribute(form, "href"); isLink {
		o.open(href)
		return
	}
	for form.Data != "form" {
		form = form.Parent
	}
	values := url.Values{}
	for n := range form.Descendants() {
		name, _ := attribute(n, "name")
		value, _ := attribute(n, "value")
		kind, _ := attribute(n, "type")
		if _, checked := attribute(n, "checked"); n.Data == "input" && (checked || kind != "radio" && kind != "checkbox") {
			values.Set(name, value)
		} else if _, selected := attribute(n, "selected"); selected {
			name, _ = attribute(n.Parent, "name")
			values.Set(name, value)
		}
	}
	maps.Copy(values, changes)
	action, _ := attribute(form, "action")
	target, err := o.at.Parse(action)
	o.must(err)
	o.load(o.browser.PostForm(target.String(), values))
}

func (o *operator) sees(want string) {
	o.t.Helper()
	if !strings.Contains(o.text, want) {
		_, shown, _ := strings.Cut(o.text, "<main")
		o.t.Errorf("%q is not on the page:\n%s", want, shown)
	}
}

func fields(pairs ...string) url.Values {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return values
}

const finishes = `"$DROVER_BIN" agent finish --verdict "$DROVER_VERDICTS"`

// agent returns the fields that choose a script, without the sandbox where there is none.
func (o *operator) agent(script string, more ...string) url.Values {
	program := filepath.Join(o.t.TempDir(), "agent")
	o.must(os.WriteFile(program, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	if sandbox.Check(o.ctx) != nil {
		more = append(more, "no_sandbox", "on")
	}
	return fields(append(more, "agent", customAgent, "program", program, "backend", "local")...)
}

func (o *operator) register(choices url.Values) {
	o.t.Helper()
	o.click("continue", choices)
	o.click("create", nil)
	o.click("register", nil)
}

func (o *operator) install() {
	o.t.Helper()
	o.click("install", nil) // the link
	o.click("install", nil) // GitHub's button
}

func (o *operator) finish() config.Config {
	o.t.Helper()
	o.await("done")
	cfg, err := o.result()
	o.must(err)
	o.must(cfg.CheckApp())
	return cfg
}
