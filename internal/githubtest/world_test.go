package githubtest_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"drover/internal/git"
	. "drover/internal/githubtest" //nolint:revive // the package under test
	"drover/internal/githubtest/contract"
)

// traffic is what all tests asked of their stand-ins.
var traffic struct {
	sync.Mutex
	calls []Call
}

// TestMain judges the traffic once all tests have run.
func TestMain(m *testing.M) {
	code := m.Run()
	if code == 0 && flag.Lookup("test.run").Value.String() == "" && flag.Lookup("test.list").Value.String() == "" {
		if err := judgeTraffic(); err != nil {
			fmt.Println(err)
			code = 1
		}
	}
	os.Exit(code)
}

func judgeTraffic() error {
	untried := slices.DeleteFunc(Routes(), func(route string) bool {
		return slices.ContainsFunc(traffic.calls, func(c Call) bool { return c.Route == route && c.Status < 400 })
	})
	if len(untried) > 0 {
		return fmt.Errorf("no test succeeds with:\n%s", strings.Join(untried, "\n"))
	}
	if os.Getenv(contract.Variable) == "" {
		fmt.Printf("the contract check is skipped: %s is not set\n", contract.Variable)
		return nil
	}
	// Tests send invalid requests on purpose.
	return contract.Validate(context.Background(), slices.DeleteFunc(traffic.calls, func(c Call) bool {
		return c.Status == http.StatusUnprocessableEntity
	}))
}

// world is a stand-in with one repository, and an App that is installed on it and hears its webhooks.
type world struct {
	*testing.T
	gh           *Server
	repo         *Repo
	app          *App
	installation *Installation
	token        string

	mu    sync.Mutex
	heard []string // as event.action
}

func newWorld(t *testing.T, options ...Options) *world {
	t.Parallel()
	w := &world{T: t, gh: New(t, options...)}
	t.Cleanup(func() {
		traffic.Lock()
		defer traffic.Unlock()
		traffic.calls = append(traffic.calls, w.gh.Calls()...)
	})
	receiver := httptest.NewServer(http.HandlerFunc(w.receive))
	t.Cleanup(receiver.Close)
	w.repo = w.gh.CreateRepo("acme/widgets", RepoOptions{
		DefaultBranch: "trunk", Writers: []string{"alice", "bob"},
		Files: Files{"README.md": "one\n", "src/a.go": "package a\n", "src.txt": "sorts before src/\n"},
	})
	w.app = w.gh.CreateApp(AppOptions{HookURL: receiver.URL})
	w.installation = w.app.Install("acme")
	w.token = w.installation.Token()
	w.hooks()
	return w
}

func (w *world) receive(_ http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	mac := hmac.New(sha256.New, []byte(w.app.WebhookSecret))
	mac.Write(body)
	var payload struct{ Action string }
	if r.Header.Get("X-Hub-Signature-256") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) || json.Unmarshal(body, &payload) != nil {
		w.Errorf("a webhook is badly signed or encoded: %s", body)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heard = append(w.heard, strings.TrimSuffix(r.Header.Get("X-GitHub-Event")+"."+payload.Action, "."))
}

// hooks returns the webhooks that have arrived since it was last called.
func (w *world) hooks() string {
	w.Helper()
	w.ok(w.gh.Flush(w.Context()))
	w.mu.Lock()
	defer w.mu.Unlock()
	heard := strings.Join(w.heard, " ")
	w.heard = nil
	return heard
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// is compares values as they are printed.
func (w *world) is(got, want any) {
	w.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("got %v, want %v", got, want)
	}
}

func (w *world) has(got any, part string) {
	w.Helper()
	if !strings.Contains(fmt.Sprint(got), part) {
		w.Errorf("got %v, want %q in it", got, part)
	}
}

func (w *world) jwt(lifetime time.Duration) string {
	key, err := jwt.ParseRSAPrivateKeyFromPEM(w.app.PrivateKey)
	w.ok(err)
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": w.app.ID, "iat": time.Now().Add(-time.Minute).Unix(), "exp": time.Now().Add(lifetime).Unix(),
	}).SignedString(key)
	w.ok(err)
	return signed
}

type answer struct {
	status int
	header http.Header
	body   string
}

// at follows a dotted path into the JSON. In a list, * maps the rest over the items and # counts them.
func (a answer) at(path string) string {
	decoder := json.NewDecoder(strings.NewReader(a.body))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return err.Error()
	}
	return fmt.Sprint(follow(value, strings.Split(path, ".")))
}

func follow(value any, path []string) any {
	if len(path) == 0 {
		return value
	}
	list, isList := value.([]any)
	object, _ := value.(map[string]any)
	switch index, _ := strconv.Atoi(path[0]); {
	case !isList:
		return follow(object[path[0]], path[1:])
	case path[0] == "#":
		return len(list)
	case path[0] != "*":
		return follow(list[index], path[1:])
	}
	for i := range list {
		list[i] = follow(list[i], path[1:])
	}
	return list
}

var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func send(ctx context.Context, method, url, body string, headers ...string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	response, err := client.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}, err
}

// try sends "METHOD PATH [BODY]", in which ~ is the repository.
func (w *world) try(ctx context.Context, credential, line string, headers ...string) (answer, error) {
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	url := w.gh.APIURL + strings.Replace(path, "~", "/repos/acme/widgets", 1)
	if path == "/graphql" {
		url = w.gh.URL + "/api/graphql"
	}
	return send(ctx, method, url, body, append(headers, "Authorization", "Bearer "+credential, "Content-Type", "application/json")...)
}

func (w *world) as(credential string, status int, line string, headers ...string) answer {
	w.Helper()
	a, err := w.try(w.Context(), credential, line, headers...)
	w.ok(err)
	if a.status != status {
		w.Fatalf("%.200s: got %d, want %d: %.500s", line, a.status, status, a.body)
	}
	return a
}

// api calls as the installation, and demands a status.
func (w *world) api(status int, format string, args ...any) answer {
	w.Helper()
	return w.as(w.token, status, fmt.Sprintf(format, args...))
}

// asApp calls with the App's JWT, and demands a status.
func (w *world) asApp(status int, format string, args ...any) answer {
	w.Helper()
	return w.as(w.jwt(time.Minute), status, fmt.Sprintf(format, args...))
}

func (w *world) graphQL(query string) answer {
	w.Helper()
	return w.api(200, `POST /graphql {"query":%q,"variables":{"owner":"acme","one":1}}`, query)
}

// openPull has the App open a pull request with one commit by alice.
func (w *world) openPull(branch, body string, files Files) *Pull {
	w.Helper()
	w.repo.Push("alice", branch, "Change "+branch, files)
	w.api(201, `POST ~/pulls {"title":"Change","body":%q,"head":%q,"base":"trunk"}`, body, branch)
	return w.repo.PullFrom(branch)
}

func (w *world) mergeableState(p *Pull) string {
	w.Helper()
	w.api(200, "GET ~/pulls/%d", p.Number)
	return w.api(200, "GET ~/pulls/%d", p.Number).at("mergeable_state")
}

// checkout is a clone that uses the world's token.
type checkout struct {
	*world
	dir string
}

func (w *world) clone(flags ...string) checkout {
	w.Helper()
	c := checkout{w, w.TempDir()}
	c.git(slices.Concat([]string{"clone", "--quiet"}, flags, []string{w.repo.CloneURL(), "."})...)
	return c
}

func (c checkout) tryGit(args ...string) (string, error) {
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + c.token))
	return git.Cmd{Dir: c.dir}.Run(c.Context(), append([]string{
		"-c", "http.extraHeader=Authorization: Basic " + basic, "-c", "user.name=Test", "-c", "user.email=test@example.com",
	}, args...)...)
}

func (c checkout) git(args ...string) string {
	c.Helper()
	out, err := c.tryGit(args...)
	c.ok(err)
	return out
}

func (c checkout) refused(reason string, args ...string) {
	c.Helper()
	_, err := c.tryGit(args...)
	c.has(err, reason)
}

func (c checkout) commit(path, content string) string {
	c.Helper()
	c.ok(os.MkdirAll(filepath.Dir(filepath.Join(c.dir, path)), 0o700))
	c.ok(os.WriteFile(filepath.Join(c.dir, path), []byte(content), 0o600))
	c.git("add", path)
	c.git("commit", "--quiet", "-m", "Write "+path)
	return c.git("rev-parse", "HEAD")
}
