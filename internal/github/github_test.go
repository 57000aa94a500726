package github

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"drover/engine"
	"drover/internal/githubtest"
)

type fixture struct {
	server       *githubtest.Server
	origin       *githubtest.Repo
	installation *githubtest.Installation
	app          *App
	repo         Repo
}

func setUp(t *testing.T, timeout ...time.Duration) fixture {
	t.Parallel()
	f := fixture{server: githubtest.New(t)}
	f.origin = f.server.CreateRepo("acme/widgets", githubtest.RepoOptions{Writers: []string{"alice"}})
	app := f.server.CreateApp(githubtest.AppOptions{})
	f.installation = app.Install("acme")
	var err error
	f.app, err = New(Options{AppID: app.ID, Key: app.PrivateKey, APIURL: f.server.APIURL, Timeout: append(timeout, 0)[0]})
	must(t, err)
	f.repo = f.app.Repo(engine.Repo{ID: f.origin.ID, Name: "acme/widgets", Installation: f.installation.ID})
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f fixture) read(ctx context.Context) *Error {
	_, err := f.repo.Settings(ctx)
	e, _ := errors.AsType[*Error](err)
	return e
}

func TestParseHost(t *testing.T) {
	for api, want := range map[string][3]string{
		"":                             {"https://api.github.com", "https://api.github.com/graphql", "https://github.com"},
		"https://api.acme.ghe.com/":    {"https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql", "https://acme.ghe.com"},
		"https://api.corp.test/api/v3": {"https://api.corp.test/api/v3", "https://api.corp.test/api/graphql", "https://api.corp.test"},
	} {
		if h, err := ParseHost(api); err != nil || [3]string{h.API, h.GraphQL, h.Web} != want {
			t.Errorf("ParseHost(%q) = %v, %v; want %v", api, h, err, want)
		}
	}
	if _, err := ParseHost("github.com"); err == nil {
		t.Error("an address with no scheme was accepted")
	}
}

func TestIdentityIsReadOnce(t *testing.T) {
	f := setUp(t)
	for range 2 {
		bot, err := f.app.Bot(t.Context(), f.repo.address)
		must(t, err)
		if login := f.server.Apps()[0].Login(); bot.Login != login || !strings.HasPrefix(bot.Email, fmt.Sprintf("%d+%s@", bot.ID, login)) || bot.ID == 0 {
			t.Errorf("bot = %+v", bot)
		}
	}
	if calls := f.server.Calls("GET *"); len(calls) != 2 {
		t.Errorf("calls = %v", calls)
	}
}

func TestRefusedTokenIsReplacedOnce(t *testing.T) {
	f := setUp(t)
	issue := f.origin.OpenIssue("alice", "It leaks", "")
	old, err := f.app.Token(t.Context(), f.repo.address)
	must(t, err)
	f.server.ExpireTokens()
	var wg sync.WaitGroup
	for range 5 {
		wg.Go(func() {
			if err := f.repo.Post(t.Context(), f.repo.Path("/issues/1/comments"), Object{"body": "hello"}, nil); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if fresh, _ := f.app.Token(t.Context(), f.repo.address); fresh == old {
		t.Error("git would still get the refused token")
	}
	if comments, mints := len(issue.Comments()), len(f.server.Calls("POST */access_tokens")); comments != 5 || mints != 2 {
		t.Errorf("%d comments and %d tokens, want 5 and 2", comments, mints)
	}
}

func TestErrorsSayWhetherToRetry(t *testing.T) {
	for name, c := range map[string]struct {
		fault githubtest.Fault
		final bool
		wait  time.Duration
	}{
		"missing":            {githubtest.Fault{Status: 404}, true, 0},
		"forbidden":          {githubtest.Fault{Status: 403, Message: "Resource not accessible by integration"}, true, 0},
		"outage":             {githubtest.Fault{Status: 502}, false, 0},
		"cut":                {githubtest.Fault{Cut: true}, false, 0},
		"unauthorized":       {githubtest.Fault{Status: 401}, false, 0},
		"secondary limit":    {githubtest.Fault{RetryAfter: 30 * time.Second}, false, 30 * time.Second},
		"429":                {githubtest.Fault{Status: 429, RetryAfter: 5 * time.Second}, false, 5 * time.Second},
		"limit with no time": {githubtest.Fault{Status: 403, Message: "You have exceeded a secondary rate limit"}, false, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			c.fault.On = "GET */widgets"
			f.server.Inject(c.fault)
			if e := f.read(t.Context()); e == nil || e.Final() != c.final || e.RetryAfter() != c.wait || Refused(e) != c.final {
				t.Errorf("error = %#v", e)
			}
		})
	}
}

func TestHangEndsAtTheDeadline(t *testing.T) {
	f := setUp(t, 200*time.Millisecond)
	f.server.Inject(githubtest.Fault{On: "GET *", Hang: true})
	if e := f.read(t.Context()); e == nil || e.Final() || !errors.Is(e, context.DeadlineExceeded) {
		t.Errorf("error = %#v", e)
	}
}

func TestInstallationTroubleIsNotAboutTheCall(t *testing.T) {
	f := setUp(t)
	f.installation.Suspend()
	if e := f.read(t.Context()); e == nil || e.Final() || Refused(e) {
		t.Errorf("suspended: %#v", e)
	}
	f.installation.Uninstall()
	if e := f.read(t.Context()); e == nil || !e.Final() || Missing(e) {
		t.Errorf("uninstalled: %#v", e)
	}
}

func TestLastCallsGoToUrgentWork(t *testing.T) {
	f := setUp(t)
	ctx := t.Context()
	allowed := func(remaining int) (ok [3]bool) {
		f.installation.LimitCalls(remaining, time.Hour)
		_ = f.read(WithPriority(ctx, Urgent)) // hears of the quota
		for i, p := range []Priority{Cosmetic, Normal, Urgent} {
			e := f.read(WithPriority(ctx, p))
			if ok[i] = e == nil; e != nil && (e.Final() || e.RetryAfter() < 59*time.Minute) {
				t.Errorf("error = %#v", e)
			}
		}
		return ok
	}
	got := [][3]bool{allowed(2000), allowed(300), allowed(50), allowed(0)}
	if diff := cmp.Diff([][3]bool{{true, true, true}, {false, true, true}, {false, false, true}, {}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestSecondaryLimitStopsFurtherCalls(t *testing.T) {
	f := setUp(t)
	f.server.Inject(githubtest.Fault{On: "GET *", Status: 429, RetryAfter: time.Minute, Times: 1})
	_ = f.read(t.Context())
	urgent, cosmetic := f.read(WithPriority(t.Context(), Urgent)), f.read(WithPriority(t.Context(), Cosmetic))
	if urgent == nil || cosmetic == nil || cosmetic.RetryAfter() <= time.Minute || urgent.RetryAfter() > time.Minute {
		t.Errorf("urgent: %#v; cosmetic: %#v", urgent, cosmetic)
	}
	if calls := f.server.Calls("GET *"); len(calls) != 1 {
		t.Errorf("calls = %v", calls)
	}
}

func TestListsAreWholeAndNeverStale(t *testing.T) {
	f := setUp(t)
	issue := f.origin.OpenIssue("alice", "It leaks", "")
	for _, want := range []int{99, 99, 100, 101, 201, 201} {
		for range want - len(issue.Comments()) {
			issue.Comment("alice", "more")
		}
		if comments, err := f.repo.Comments(t.Context(), 1); err != nil || len(comments) != want {
			t.Fatalf("%d comments, %v; want %d", len(comments), err, want)
		}
	}
	calls := f.server.Calls()
	for _, call := range calls[len(calls)-3:] {
		if call.Status != http.StatusNotModified {
			t.Errorf("%s?%s got %d although nothing changed", call, call.Query, call.Status)
		}
	}
}

func TestCacheIsBounded(t *testing.T) {
	c := newETagCache(10_000)
	for i := range 100 {
		c.put(cacheKey{url: fmt.Sprint(i % 50)}, cacheEntry{body: make([]byte, 1000)})
	}
	if n := c.entries.Len(); n != 6 || c.size > 10_000 {
		t.Errorf("%d entries of %d bytes", n, c.size)
	}
}

func TestRenamedRepository(t *testing.T) {
	f := setUp(t)
	issue := f.origin.OpenIssue("alice", "It leaks", "")
	f.origin.Rename("alice", "acme/gadgets")
	must(t, f.repo.Post(t.Context(), f.repo.Path("/issues/1/comments"), Object{"body": "hello"}, nil))
	if len(issue.Comments()) != 1 {
		t.Error("the write was lost in the redirect")
	}
	f.server.CreateRepo("acme/widgets", githubtest.RepoOptions{})
	if e := f.read(t.Context()); e == nil || e.Final() {
		t.Errorf("another repository was taken for the task's: %v", e)
	}
}

func TestRedirectsKeepTheMethodAndTheToken(t *testing.T) {
	var elsewhere http.Header
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		elsewhere = r.Header
		fmt.Fprint(w, "the log")
	}))
	defer storage.Close()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/logs":
			http.Redirect(w, r, storage.URL, http.StatusFound)
		case "/old":
			http.Redirect(w, r, "/new", http.StatusMovedPermanently)
		case "/new":
			fmt.Fprint(w, r.Method)
		default:
			fmt.Fprintf(w, `{"token": "secret", "expires_at": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
		}
	}))
	defer api.Close()
	app, err := New(Options{AppID: 1, Key: githubtest.New(t).CreateApp(githubtest.AppOptions{}).PrivateKey, APIURL: api.URL})
	must(t, err)
	for _, c := range []*Client{app.Client(), app.Installation(1)} {
		var log, method bytes.Buffer
		must(t, c.Do(t.Context(), http.MethodGet, "logs", nil, &log))
		must(t, c.Do(t.Context(), http.MethodPut, "old", Object{}, &method))
		if log.String() != "the log" || elsewhere.Get("Authorization") != "" || method.String() != http.MethodPut {
			t.Errorf("log %q, sent %v; method %q", &log, elsewhere, &method)
		}
	}
}

func TestBranchRules(t *testing.T) {
	all := []string{"squash", "merge", "rebase"}
	classic := githubtest.Rules{Checks: []string{"test", "drover"}, UpToDate: true, Approvals: 1, Signed: true, Queue: true}
	for name, c := range map[string]struct {
		arrange func(fixture)
		want    engine.Rules
		unread  int
	}{
		"none": {func(fixture) {}, engine.Rules{Methods: all}, 0},
		"both": {func(f fixture) {
			f.origin.Protect("*", classic)
			f.origin.AddRuleset("*", githubtest.Rules{Checks: []string{"lint"}, CheckApp: 7, Approvals: 2, Linear: true, Methods: []string{"merge", "rebase"}})
		}, engine.Rules{
			Checks:   []engine.RequiredCheck{{Name: "test"}, {Name: "lint", App: 7}},
			OwnCheck: true, UpToDate: true, Approvals: 2, Signed: true, Queue: true, Methods: []string{"rebase"},
		}, 0},
		"no administration": {func(f fixture) {
			f.origin.Protect("*", classic)
			f.installation.SetPermission("administration", "")
		}, engine.Rules{Checks: []engine.RequiredCheck{{Name: "test"}}, OwnCheck: true, Queue: true, Methods: all}, 1},
		"free plan": {func(f fixture) {
			f.origin.Configure(func(s *githubtest.Settings) { s.RulesUnreadable = true })
		}, engine.Rules{Methods: all}, 1},
		"renamed": {func(f fixture) {
			f.origin.AddRuleset("release/1", githubtest.Rules{Signed: true})
			f.origin.RenameBranch("alice", "main", "release/1")
		}, engine.Rules{Signed: true, Methods: all}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			c.arrange(f)
			branch, err := f.repo.Branch(t.Context(), "main")
			must(t, err)
			if diff := cmp.Diff(c.want, branch.Rules, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(engine.Rules{}, "Unread")); diff != "" {
				t.Error(diff)
			}
			if len(branch.Rules.Unread) != c.unread || branch.Head != f.origin.Head(branch.Name) || branch.Name != f.origin.DefaultBranch() {
				t.Errorf("branch = %+v", branch)
			}
		})
	}
}
