package githubtest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// call is one API request on its way through the server.
type call struct {
	s      *Server
	record Call
	query  url.Values
	header http.Header // of the reply
	status int

	app   *App   // whoever authenticated
	token *token // nil for a JWT
	repo  *Repo  // these three if the path names them
	issue *Issue
	pull  *Pull
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// rawBody is a reply that is not JSON.
type rawBody []byte

// refusal is an error that GitHub would answer with.
type refusal struct {
	status  int
	message string
	detail  obj // the one entry of "errors"
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

func invalid(resource, field, format string, args ...any) error {
	return &refusal{http.StatusUnprocessableEntity, "Validation Failed",
		obj{"resource": resource, "field": field, "code": "custom", "message": fmt.Sprintf(format, args...)}}
}

var errNotFound = refuse(http.StatusNotFound, "Not Found")

func apiPath(u *url.URL) (path string, ok bool) {
	if u.Path == "/api/graphql" {
		return "/graphql", true
	}
	return strings.CutPrefix(u.EscapedPath(), apiPrefix)
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request, path string) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	c := &call{s: s, query: r.URL.Query(), header: http.Header{}, record: Call{
		Method: r.Method, Path: path, Query: r.URL.RawQuery, Header: r.Header, Request: body, Start: time.Now(),
	}}
	route := c.match()
	fault := s.faultFor(c.record)
	answer, failed := fault.before(r.Context())
	if !failed {
		answer = fault.after(r.Context(), c.answer(route, fault.Stale))
	}
	c.record.Faulted = failed || fault.LoseReply || fault.Rewrite != nil
	s.keep(c.record, answer)
	answer.send(w)
}

// send writes the reply. One without a status cuts the connection.
func (r reply) send(w http.ResponseWriter) {
	if r.status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	w.Write(r.body) //nolint:errcheck // the client may have gone
}

func (c *call) answer(route *route, stale bool) reply {
	result, err := c.run(route)
	answer := reply{status: c.status, header: c.header}
	if raw, ok := result.(rawBody); ok {
		answer.body = raw
		c.header.Set("Content-Type", "application/vnd.github.raw")
	} else if err != nil {
		answer = errorReply(err, c.header)
	} else if result != nil {
		answer.body = must(json.Marshal(result))
		c.header.Set("Content-Type", jsonType)
	}
	if c.record.Method == http.MethodGet {
		answer = c.conditional(c.remember(answer, stale))
	}
	return answer
}

const jsonType = "application/json; charset=utf-8"

func errorReply(err error, header http.Header) reply {
	r := &refusal{status: http.StatusInternalServerError, message: err.Error()}
	errors.As(err, &r)
	body := obj{"message": r.message, "documentation_url": "https://docs.github.com/rest", "status": strconv.Itoa(r.status)}
	if r.detail != nil {
		body["errors"] = []obj{r.detail}
	}
	header.Set("Content-Type", jsonType)
	return reply{r.status, header, must(json.Marshal(body))}
}

func (c *call) run(route *route) (any, error) {
	defer c.s.change()()
	c.header.Set("Date", c.s.now().UTC().Format(http.TimeFormat))
	if route == nil {
		return nil, errNotFound
	}
	if err := c.authenticate(route.needs); err != nil {
		return nil, err
	}
	if err := c.resolve(route.needs); err != nil {
		return nil, err
	}
	c.status = route.status
	return route.handle(c)
}

// remember keeps a read's answer, or swaps it for the one before if it is to be stale.
func (c *call) remember(answer reply, stale bool) reply {
	defer c.s.read()()
	key := c.record.Path + "?" + c.record.Query
	if old, ok := c.s.replies[key]; ok && stale {
		answer.status, answer.body = old.status, old.body
	} else if !c.s.options.DropBodies && (answer.status == http.StatusOK || answer.status == http.StatusNotFound) {
		c.s.replies[key] = reply{status: answer.status, body: answer.body}
	}
	return answer
}

// conditional adds the ETag, which depends on the token, and answers 304 free of charge.
func (c *call) conditional(answer reply) reply {
	if answer.status != http.StatusOK {
		return answer
	}
	hash := sha256.New()
	hash.Write([]byte(c.record.Header.Get("Authorization")))
	hash.Write(answer.body)
	etag := fmt.Sprintf(`W/"%x"`, hash.Sum(nil))
	c.header.Set("ETag", etag)
	c.header.Set("Cache-Control", "private, max-age=60, s-maxage=60")
	c.header.Set("Vary", "Accept, Authorization")
	if c.record.Header.Get("If-None-Match") != etag {
		return answer
	}
	if c.token != nil {
		defer c.s.read()()
		c.token.installation.quota.refund(c)
	}
	return reply{status: http.StatusNotModified, header: c.header}
}

// resolve finds the repository, issue and pull request in the path, and checks access to them.
func (c *call) resolve(needs string) error {
	if c.param("owner") == "" {
		return nil
	}
	name := c.param("owner") + "/" + c.param("repo")
	c.repo = c.s.names[strings.ToLower(name)]
	if c.repo == nil || !c.token.reaches(c.repo) {
		return errNotFound
	}
	if !strings.EqualFold(name, c.repo.name) {
		return c.moved(fmt.Sprintf("/repositories/%d", c.repo.ID), 3)
	}
	if err := c.require(needs); err != nil {
		return err
	}
	if c.repo.archived && c.record.Method != http.MethodGet {
		return refuse(http.StatusForbidden, "Repository was archived so is read-only.")
	}
	if c.param("issue_number") == "" && c.param("pull_number") == "" {
		return nil
	}
	c.issue = c.repo.issue(int(cmp.Or(c.id("issue_number"), c.id("pull_number"))))
	switch {
	case c.issue == nil, c.param("pull_number") != "" && c.issue.pull == nil:
		return errNotFound
	case c.issue.deleted:
		return refuse(http.StatusGone, "This issue was deleted")
	case c.issue.movedTo != nil:
		to := c.issue.movedTo
		if !c.token.reaches(to.repo) {
			return errNotFound
		}
		return c.moved(fmt.Sprintf("/repos/%s/issues/%d", to.repo.name, to.Number), 5)
	}
	c.pull = c.issue.pull
	return nil
}

// moved redirects to the same path with its first segments replaced by prefix.
func (c *call) moved(prefix string, segments int) error {
	if strings.HasPrefix(c.record.Path, "/repositories/") {
		segments-- // an id stands for the owner and the name
	}
	rest := strings.Split(c.record.Path, "/")[segments+1:]
	location := c.s.APIURL + strings.Join(append([]string{prefix}, rest...), "/")
	c.header.Set("Location", strings.TrimSuffix(location+"?"+c.record.Query, "?"))
	if c.record.Method == http.MethodGet {
		return refuse(http.StatusMovedPermanently, "Moved Permanently")
	}
	return refuse(http.StatusTemporaryRedirect, "Moved Permanently")
}

func (c *call) param(name string) string { return c.record.Params[name] }

func (c *call) id(name string) int64 {
	id, _ := strconv.ParseInt(c.param(name), 10, 64) // zero names nothing
	return id
}

// actor is the login that the call's changes are made under.
func (c *call) actor() string { return c.app.Login() }

func (c *call) decode(into any) error {
	if len(c.record.Request) == 0 {
		return nil
	}
	if err := json.Unmarshal(c.record.Request, into); err != nil {
		return refuse(http.StatusBadRequest, "Problems parsing JSON")
	}
	return nil
}

// wants says whether a filter in the query is absent or has this value.
func (c *call) wants(filter, value string) bool {
	return cmp.Or(c.query.Get(filter), value) == value
}

// since says whether a time passes the query's filter of that name.
func (c *call) since(t time.Time) bool {
	since, err := time.Parse(time.RFC3339, c.query.Get("since"))
	return err != nil || !t.Before(since)
}

func (c *call) number(name string, fallback int) int {
	if n, err := strconv.Atoi(c.query.Get(name)); err == nil && n > 0 {
		return n
	}
	return fallback
}

func (c *call) pageSize() int { return min(c.number("per_page", 30), 100) }

// link adds to the Link header this request's URL with one parameter changed.
func (c *call) link(rel, name string, value any) {
	query := maps.Clone(c.query)
	query.Set(name, fmt.Sprint(value))
	link := fmt.Sprintf(`<%s%s?%s>; rel="%s"`, c.s.APIURL, c.record.Path, query.Encode(), rel)
	c.header.Set("Link", strings.TrimPrefix(c.header.Get("Link")+", "+link, ", "))
}

// page renders the page of items that the call asks for, and links to the others.
func page[T, J any](c *call, items []T, render func(T) J) []J {
	size, number := c.pageSize(), c.number("page", 1)
	if last := (len(items) + size - 1) / size; number < last {
		c.link("next", "page", number+1)
		c.link("last", "page", last)
	}
	if number > 1 {
		c.link("prev", "page", number-1)
		c.link("first", "page", 1)
	}
	start := min(min(number-1, len(items))*size, len(items))
	return each(items[start:min(start+size, len(items))], render)
}
