package api_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"drover/app/api"
	"drover/engine"
	"drover/internal/config"
	"drover/internal/control"
	"drover/internal/control/controltest"
)

const token = "a-token-for-the-tests"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func serve(t *testing.T) (controltest.Drover, *api.Client) {
	d := controltest.New(t)
	server := httptest.NewServer(api.Guard(token, "127.0.0.1:0", api.Handler(d.Control)))
	t.Cleanup(server.Close)
	return d, &api.Client{URL: server.URL, Token: token}
}

var welcome = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "welcome") })

// ask calls a handler without a network. The headers come in pairs.
func ask(h http.Handler, method, url string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, url, nil), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

func TestGuard(t *testing.T) {
	const local, auth, bearer = "http://127.0.0.1:7777/", "Authorization", "Bearer " + token
	for _, c := range []struct {
		name, addr, method, url string
		headers                 []string
		want                    int
	}{
		{"token", "127.0.0.1:7777", "GET", local, []string{auth, bearer}, 200},
		{"no token on loopback", "127.0.0.1:7777", "GET", local, nil, 401},
		{"wrong token", "127.0.0.1:7777", "GET", local, []string{auth, bearer + "x"}, 401},
		{"token in the URL", "127.0.0.1:7777", "GET", local + "?token=" + token, nil, 401},
		{"made-up cookie", "127.0.0.1:7777", "GET", local, []string{"Cookie", "drover_session=99999999999.00"}, 401},
		{"made-up link", "127.0.0.1:7777", "GET", local + "login?code=", nil, 401},
		{"link without the token", "127.0.0.1:7777", "POST", local + "api/login", nil, 401},
		{"tunnel to another port", "127.0.0.1:7777", "GET", "http://localhost:9000/", []string{auth, bearer}, 200},
		{"IPv6", "127.0.0.1:7777", "GET", "http://[::1]:7777/", []string{auth, bearer}, 200},
		{"foreign name", "127.0.0.1:7777", "GET", "http://other.example:7777/", []string{auth, bearer}, 403},
		{"foreign name on every interface", ":7777", "GET", "http://other.example:7777/", []string{auth, bearer}, 403},
		{"address on every interface", "0.0.0.0:7777", "GET", "http://192.0.2.1:7777/", []string{auth, bearer}, 200},
		{"configured name", "box.example:7777", "GET", "http://box.example:7777/", []string{auth, bearer}, 200},
		{"own origin", "127.0.0.1:7777", "POST", local, []string{auth, bearer, "Origin", "http://127.0.0.1:7777"}, 200},
		{"another port's page", "127.0.0.1:7777", "GET", local, []string{auth, bearer, "Origin", "http://127.0.0.1:3000"}, 403},
		{"same-site form", "127.0.0.1:7777", "POST", local, []string{auth, bearer, "Sec-Fetch-Site", "same-site"}, 403},
	} {
		w := ask(api.Guard(token, c.addr, welcome), c.method, c.url, c.headers...)
		if w.Code != c.want || (w.Body.String() == "welcome") != (c.want == 200) {
			t.Errorf("%s: %d %s, want %d", c.name, w.Code, w.Body, c.want)
		}
	}
	if w := ask(api.Guard("", "127.0.0.1:7777", welcome), "GET", local, auth, "Bearer "); w.Code != 401 {
		t.Errorf("an empty token let a request in: %d", w.Code)
	}
}

func TestLoginLinkWorksOnce(t *testing.T) {
	server := httptest.NewServer(api.Guard(token, "127.0.0.1:0", welcome))
	defer server.Close()
	link := must((&api.Client{URL: server.URL, Token: token}).LoginLink(t.Context()))
	for _, want := range []string{"welcome", "used already"} {
		resp, err := (&http.Client{Jar: must(cookiejar.New(nil))}).Get(link)
		if err != nil {
			t.Fatal(err)
		}
		if body := string(must(io.ReadAll(resp.Body))); !strings.Contains(body, want) {
			t.Errorf("got %q, want %q", body, want)
		}
		resp.Body.Close()
	}
}

func TestSignedOutBrowserGetsAPage(t *testing.T) {
	guard := api.Guard(token, "127.0.0.1:7777", welcome)
	for accept, want := range map[string]string{"text/html,application/xhtml+xml,*/*;q=0.8": "text/html", "*/*": "application/json"} {
		w := ask(guard, "GET", "http://localhost/tasks/acme/api/1", "Accept", accept)
		if kind := w.Header().Get("Content-Type"); w.Code != 401 || !strings.HasPrefix(kind, want) || !strings.Contains(w.Body.String(), "drover dashboard") {
			t.Errorf("accepting %s: %d %s %s", accept, w.Code, kind, w.Body)
		}
	}
}

func TestLinksAndSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const origin = "http://localhost"
		guard := api.Guard(token, "127.0.0.1:7777", welcome)
		link := func() string {
			return origin + strings.Split(ask(guard, "POST", origin+"/api/login", "Authorization", "Bearer "+token).Body.String(), `"`)[3]
		}
		unused := link()
		cookie, _, _ := strings.Cut(ask(guard, "GET", link()).Header().Get("Set-Cookie"), ";")
		expect := func(what string, want int, w *httptest.ResponseRecorder) {
			if w.Code != want {
				t.Errorf("%s: %d, want %d", what, w.Code, want)
			}
		}
		time.Sleep(time.Hour)
		expect("an old link", 401, ask(guard, "GET", unused))
		expect("an old link with a session", 303, ask(guard, "GET", unused, "Cookie", cookie))
		expect("a session after a restart", 200, ask(api.Guard(token, ":0", welcome), "GET", origin, "Cookie", cookie))
		expect("a session after a new token", 401, ask(api.Guard(token+"2", ":0", welcome), "GET", origin, "Cookie", cookie))
		time.Sleep(7 * 24 * time.Hour)
		expect("an old session", 401, ask(guard, "GET", origin, "Cookie", cookie))
	})
}

func TestTokenIsPrivateAndStays(t *testing.T) {
	home := config.Home(t.TempDir())
	made := must(api.EnsureToken(home))
	if mode := must(os.Stat(home.AdminToken())).Mode(); mode != 0o600 || must(api.EnsureToken(home)) != made {
		t.Errorf("mode %v, or the token changed", mode)
	}
	for content, want := range map[string]string{"\ufeff" + token + "\r\n": token, "\n": ""} {
		if err := os.WriteFile(home.AdminToken(), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := api.EnsureToken(home); got != want || (err != nil) != (want == "") {
			t.Errorf("%q was read as %q, %v", content, got, err)
		}
	}
}

func TestClientOfAHomeThatIsNotSetUp(t *testing.T) {
	if _, err := api.NewClient(config.Home(t.TempDir())); !errors.Is(err, api.ErrDown) || !strings.Contains(err.Error(), "run drover serve") {
		t.Errorf("got %v", err)
	}
}

func TestStatuses(t *testing.T) {
	d, client := serve(t)
	d.Start(controltest.Repo, controltest.Rejected)
	huge := `{"text":"` + strings.Repeat("x", 1<<20) + `"}`
	handler := api.Guard(token, ":0", api.Handler(d.Control))
	for _, c := range []struct {
		request, body string
		want          int
	}{
		{"GET /api/tasks/-/-/1", "", 200},
		{"GET /api/tasks/acme/api/1/evidence?file=transcript.txt", "", 200},
		{"GET /api/tasks/acme/api/2", "", 404},
		{"GET /api/tasks/acme/api/one", "", 400},
		{"GET /api/tasks?limit=many", "", 400},
		{"GET /api/tasks/acme/api/1/screen", "", 409},
		{"GET /api/tasks/acme/api/1/retry", "", 405},
		{"POST /api/tasks/acme/api/1/cancel", "", 409},
		{"POST /api/tasks/acme/api/1/retry", `{"txt":"x"}`, 400},
		{"POST /api/tasks/acme/api/1/retry", huge, 413},
		{"POST /api/tasks/acme/api/1/retry", "", 200},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		// A reader of unknown length, so that the limit has to be enforced while reading.
		r, w := httptest.NewRequest(method, client.URL+path, io.MultiReader(strings.NewReader(c.body))), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+token)
		if handler.ServeHTTP(w, r); w.Code != c.want {
			t.Errorf("%s: %d %s, want %d", c.request, w.Code, w.Body, c.want)
		}
	}
}

func TestClientKeepsTheKindsOfErrors(t *testing.T) {
	d, client := serve(t)
	ref := d.Start(controltest.Repo, controltest.Busy).Ref()
	if _, err := client.Do(t.Context(), ref, engine.Resume, ""); !errors.Is(err, control.ErrRefused) || !strings.Contains(err.Error(), "not paused") {
		t.Errorf("resume: %v", err)
	}
	client.Token = "another"
	if _, err := client.Backup(t.Context(), &bytes.Buffer{}); err == nil || !strings.Contains(err.Error(), "admin.token") {
		t.Errorf("with a wrong token: %v", err)
	}
}

func TestChangesFollowTheStore(t *testing.T) {
	d, client := serve(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for err := range client.Changes(ctx) {
		if err != nil {
			t.Fatal(err)
		}
		if len(must(client.List(ctx, control.Query{})).Tasks) > 0 {
			return
		}
		d.Start(controltest.Repo, controltest.Busy)
	}
}
