package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/html"

	"drover/engine"
	"drover/internal/control"
	"drover/internal/control/controltest"
	"drover/internal/text"
	"drover/internal/text/texttest"
)

func inOrder(t *testing.T, page string, parts ...string) {
	t.Helper()
	rest := html.UnescapeString(page)
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing, or out of order:\n%s", part, page)
		}
	}
}

func TestWhatNeedsAPersonComesFirst(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	inOrder(t, d.get("/"), "No tasks yet", "agent-ready")
	d.Start(controltest.Repo, "dry one")
	d.Start(controltest.OtherRepo, "busy one")
	d.Start(controltest.Repo, "merged one")
	inOrder(t, d.get("/"), "(1) Tasks", "dry one", "busy one", "Nothing is queued", "merged one")
	if page := d.get("/?repo=ACME/web"); strings.Contains(page, "dry one") || !strings.Contains(page, "busy one") {
		t.Errorf("the page is not narrowed to the repository:\n%s", page)
	}
}

func TestPagesOfAGroupCoverItOnce(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.fill(130)
	rows, older := regexp.MustCompile(`href="/tasks/[^"]+"`), regexp.MustCompile(`rel="next" href="([^"]+)"`)
	var tasks []string
	for next := []string{"", "/?group=done"}; next != nil; {
		page := d.get(html.UnescapeString(next[1]))
		tasks, next = append(tasks, rows.FindAllString(page, -1)...), older.FindStringSubmatch(page)
	}
	want, err := d.List(t.Context(), control.Query{})
	d.must(err)
	if different := slices.Compact(slices.Sorted(slices.Values(tasks))); len(tasks) != want.Counts["done"] || len(different) != len(tasks) {
		t.Errorf("%d rows with %d tasks, want %d", len(tasks), len(different), want.Counts["done"])
	}
}

func TestWrongAddressesSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	d.Start(controltest.Repo, "one")
	for path, status := range map[string]int{
		"/nowhere": http.StatusNotFound, "/?repo=acme/none": http.StatusNotFound, "/activity?repo=x": http.StatusNotFound,
		"/tasks/acme/api/9": http.StatusNotFound, "/tasks/acme/api/1?tab=x": http.StatusNotFound, "/tasks/acme/api/x": http.StatusBadRequest,
		"/?group=x": http.StatusBadRequest, "/?group=done&offset=x": http.StatusBadRequest, "/?group=done&offset=-1": http.StatusBadRequest,
	} {
		inOrder(t, d.ask(path, status, nil), http.StatusText(status), "Back to the tasks")
	}
	inOrder(t, d.get("/tasks/acme/api/1?tab=evidence&file=../../app.pem"), "is not one of the files")
}

func TestCommands(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	path := "/tasks/acme/api/1"
	task := d.Start(controltest.Repo, controltest.Held)
	page := d.get(path)
	for _, verb := range engine.Verbs() {
		if offered := strings.Contains(page, `id="do-`+string(verb)+`"`); offered != slices.Contains(task.Commands, verb) {
			t.Errorf("%s: offered is %v, and the commands are %v", verb, offered, task.Commands)
		}
	}
	accepted := func() string {
		return d.Await(task.Ref(), func(control.Detail) bool { return true }).Task.PR.Acceptance.Commit
	}

	inOrder(t, d.ask(path, http.StatusConflict, url.Values{"verb": {"accept"}, "seen": {"an older head"}}), "has changed since you saw it")
	if accepted() != "" {
		t.Error("a commit that the page did not show was accepted")
	}
	d.ask(path, http.StatusOK, url.Values{"verb": {"accept"}, "seen": regexp.MustCompile(`name="seen" value="(\w+)"`).FindStringSubmatch(page)[1:]})
	if accepted() != task.Task.PR.Head {
		t.Error("the head was not accepted")
	}

	path = "/tasks/acme/api/2"
	d.Start(controltest.Repo, controltest.DryRun)
	inOrder(t, d.ask(path, http.StatusOK, url.Values{"verb": {"cancel"}}), "Cancelled", "do-retry")
	inOrder(t, d.ask(path, http.StatusConflict, url.Values{"verb": {"steer"}, "text": {"one\r\ntwo"}}), "The task has ended", "one\ntwo")
	d.ask(path, http.StatusBadRequest, url.Values{"verb": {"explode"}})
}

// skeleton lists a page's kinds of element, and its attributes.
func skeleton(t *testing.T, page string) (parts []string) {
	root, err := html.Parse(strings.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	for n := range root.Descendants() {
		if n.Type == html.ElementNode || n.Type == html.CommentNode {
			parts = append(parts, n.Data)
		}
		for _, a := range n.Attr {
			parts = append(parts, n.Data+"."+a.Key)
		}
	}
	return parts
}

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	task := d.Start(controltest.Repo, controltest.DryRun).Task
	d.Start(controltest.Repo, "another")
	pagesWith := func(s string) (pages []string) {
		task.Approval.Title, task.Approval.By, task.Detail, task.Branch, task.Notes = s, s, s, s, []string{s}
		task.Waits = []engine.Wait{{Gate: s, Reason: s, Who: s}}
		task.Steering = []engine.Steering{{Remark: engine.Remark{By: s, Text: s}}}
		task.Plan.Items = []engine.PlanItem{{ID: s, Title: s, DependsOn: []string{s}, Issue: 2}}
		run := &task.Runs[len(task.Runs)-1]
		run.Summary, run.Reason, run.Verdict, run.Role, run.Agent = s, s, s, s, s
		run.Findings, run.Proof.Limitations = []engine.Finding{{Path: s, Message: s}}, []string{s}
		run.Proof.Commands, run.Proof.Criteria = []engine.CommandResult{{Command: s}}, []engine.CriterionResult{{Text: s, Evidence: s}}
		d.must(d.put(task))
		queue, _, _ := strings.Cut(d.get("/"), `<aside>`) // the charts come when they are ready
		return []string{queue, d.ask("/tasks/acme/api/1?tab=evidence", http.StatusConflict, url.Values{"verb": {"resume"}, "text": {s}})}
	}
	plain := pagesWith("plain")
	for _, hostile := range texttest.Hostile {
		if hostile == "" {
			continue
		}
		for i, page := range pagesWith(hostile) {
			if !slices.Equal(skeleton(t, page), skeleton(t, plain[i])) || page != text.Terminal(page) {
				t.Errorf("%q became markup, or hides something:\n%s", hostile, page)
			}
			inOrder(t, page, text.Line(hostile))
		}
		if timeline := d.get("/tasks/acme/api/1"); timeline != text.Terminal(timeline) || strings.Contains(timeline, "<script>") {
			t.Errorf("%q is not text in the timeline", hostile)
		}
	}
}

// BenchmarkLargeStore renders pages from 10,000 waiting and 100,000 other tasks, all of the last month.
func BenchmarkLargeStore(b *testing.B) {
	d := newDashboard(b)
	d.Start(controltest.Repo, controltest.Revised)
	d.fill(110_000)
	for _, path := range []string{"/", "/?repo=acme/web"} {
		for strings.Contains(d.get(path), "Adding up") {
			time.Sleep(time.Second)
		}
	}
	for name, path := range map[string]string{
		"overview": "/", "repo": "/?repo=acme/web", "waiting": "/?group=waiting&offset=9000", "activity": "/activity", "task": "/tasks/acme/api/1",
	} {
		b.Run(name, func(b *testing.B) {
			before := cpuTime()
			for b.Loop() {
				d.get(path)
			}
			b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

// cpuTime, unlike the clock, holds on a busy machine.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
