package handlers

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"drover"
	"drover/engine"
)

const (
	appID = 77
	guid  = "guid-1"
	// envelope is what every payload has.
	envelope = `"installation":{"id":5,"account":{"html_url":"https://github.test/acme"}},
		"repository":{"id":1,"full_name":"acme/app","html_url":"https://github.test/acme/app",
			"created_at":1557933565,"custom_properties":{"teams":["a","b"]}},
		"sender":{"login":"ada","type":"User"}`
	anIssue  = `"issue":{"number":3,"title":"T","body":"B","updated_at":"2026-01-02T03:04:05Z"}`
	byDrover = `,"sender":{"login":"drover[bot]","type":"Bot"}`
	aPull    = `"pull_request":{"number":9,"head":{"sha":"abc"},"base":{"ref":"trunk"}}`
)

var (
	repo = engine.Repo{ID: 1, Name: "acme/app", Installation: 5, URL: "https://github.test/acme/app"}
	then = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
)

type recorder struct {
	got   []engine.Delivery
	known []engine.Repo
}

func (r *recorder) Accept(_ context.Context, deliveries ...engine.Delivery) error {
	for _, d := range deliveries {
		if d.Event != nil { // not a receipt
			r.got = append(r.got, d)
		}
	}
	return nil
}

func (r *recorder) Repos(context.Context) ([]engine.Repo, error) { return r.known, nil }

func servesAcme(name string) bool { return strings.HasPrefix(name, "acme/") }

// translate handles a payload. Its fields come last, so they replace the envelope's.
func translate(t *testing.T, eventAndAction, fields string) []engine.Delivery {
	t.Helper()
	event, action, _ := strings.Cut(eventAndAction, ".")
	inbox := &recorder{known: []engine.Repo{repo, {ID: 8, Name: "acme/other", Installation: 6}}}
	h := &Handler{Inbox: inbox, AppID: appID, Serves: servesAcme}
	h.SetLogin("drover[bot]")
	if err := h.Handle(t.Context(), event, guid, fmt.Appendf(nil, `{"action":%q,%s,%s}`, action, envelope, fields)); err != nil {
		t.Fatal(err)
	}
	return inbox.got
}

func commentBy(kind, body string) string {
	return fmt.Sprintf(`"comment":{"id":40,"body":%q,"created_at":"2026-01-02T03:04:05Z","user":{"login":"bo","type":%q}}`, body, kind)
}

func TestWebhooksBecomeEvents(t *testing.T) {
	var (
		thread   = engine.ThreadTopic(1, 9)
		commit   = engine.CommitTopic(1, "abc")
		head     = engine.ForeignHead{Commit: "abc", Base: "trunk", Number: 9}
		onPull   = `"issue":{"number":9,"pull_request":{"url":"u"}},`
		prHint   = engine.Delivery{Repo: repo, Topic: thread, Event: engine.Hint{About: engine.AboutPR}}
		checks   = list(engine.Delivery{Repo: engine.Repo{ID: 1}, Topic: commit, Event: engine.Hint{About: engine.AboutChecks}})
		waiters  = engine.Delivery{Repo: repo, Topic: engine.IssueTopic(engine.Key{RepoID: 1, Issue: 3}), Event: issueHint}
		closed   = list(prHint, engine.Delivery{Repo: repo, Topic: engine.IssueTopic(engine.Key{RepoID: 1, Issue: 9}), Event: issueHint})
		hint3    = engine.Delivery{Repo: repo, Issue: 3, Event: issueHint}
		reviewed = engine.Delivery{ID: guid, Repo: repo, Topic: thread, Event: engine.Reviewed{ID: 6, Commit: "old"}}
	)
	to := func(topic engine.Topic, issue int, e engine.Event) engine.Delivery {
		return engine.Delivery{ID: guid, Repo: repo, Topic: topic, Issue: issue, Event: e}
	}
	to3 := func(e engine.Event) engine.Delivery { return to(engine.Topic{}, 3, e) }
	cancel := func(source engine.Source) engine.Command {
		return engine.Command{Verb: engine.Cancel, By: "bo", At: then, Source: source}
	}
	ended := list(to3(engine.Unlabeled{By: "ada", At: then}), waiters)

	for _, c := range []struct {
		name, event, fields string
		want                []engine.Delivery
	}{
		{"with the text", "issues.labeled", anIssue + `,"label":{"name":"go"}`,
			list(to3(engine.Labeled{Label: "go", By: "ada", At: then, Title: "T", Body: "B"}))},
		{"no label", "issues.labeled", anIssue, nil},
		{"elsewhere", "issues.labeled", anIssue + `,"label":{"name":"go"},"repository":{"full_name":"evil/app"}`, nil},
		{"no installation", "issues.labeled", anIssue + `,"label":{"name":"go"},"installation":{"id":0}`, nil},
		{"named", "issues.unlabeled", anIssue + `,"label":{"name":"go"}`, list(to3(engine.Unlabeled{Label: "go", By: "ada", At: then}), waiters)},
		{"label deleted", "issues.unlabeled", anIssue, list(hint3, waiters)},
		{"", "issues.closed", anIssue, ended},
		{"", "issues.deleted", anIssue, ended},
		{"", "issues.transferred", anIssue, ended},
		{"", "issues.reopened", anIssue, list(hint3, waiters)},
		{"", "issues.opened", anIssue, nil},
		{"echo", "issues.labeled", anIssue + `,"label":{"name":"go"}` + byDrover, nil},
		{"echo", "issues.closed", anIssue + byDrover, list(waiters)},
		{"echo", "pull_request_review_comment.created", aPull + byDrover, nil},
		{"echo", "pull_request.closed", aPull + byDrover, closed},

		{"on the issue", "issue_comment.created", anIssue + "," + commentBy("User", "/drover cancel"), list(to3(cancel(engine.Source{Thread: 3, Comment: 40})))},
		{"on the pull request", "issue_comment.created", onPull + commentBy("User", "/drover cancel"), list(to(thread, 9, cancel(engine.Source{Thread: 9, Comment: 40})))},
		{"pack has the text", "issue_comment.created", anIssue + "," + commentBy("User", "/drover pack p"),
			list(to3(engine.Command{Verb: engine.Pack, Text: "p", By: "bo", At: then, Source: engine.Source{Thread: 3, Comment: 40}, Title: "T", Body: "B"}))},
		{"pack starts no task on a pull request", "issue_comment.created", onPull + commentBy("User", "/drover pack p"),
			list(to(thread, 0, engine.Command{Verb: engine.Pack, Text: "p", By: "bo", At: then, Source: engine.Source{Thread: 9, Comment: 40}}))},
		{"bot", "issue_comment.created", anIssue + "," + commentBy("Bot", "/drover cancel"), nil},
		{"prose", "issue_comment.created", anIssue + "," + commentBy("User", "cancel"), nil},
		{"", "issue_comment.edited", anIssue + "," + commentBy("User", "/drover cancel"), nil},

		{"", "pull_request.opened", aPull, list(to(commit, 9, head))},
		{"", "pull_request.synchronize", aPull, list(prHint, to(thread, 9, head))},
		{"base", "pull_request.edited", aPull + `,"changes":{"base":{"ref":{"from":"x"}}}`, list(prHint, to(thread, 9, head))},
		{"title", "pull_request.edited", aPull + `,"changes":{"title":{"from":"x"}}`, nil},
		{"", "pull_request.closed", aPull, closed},
		{"", "pull_request_review.submitted", aPull + `,"review":{"id":6,"commit_id":"old","body":null,"user":null}`, list(reviewed)},
		{"command", "pull_request_review.submitted",
			aPull + `,"review":{"id":6,"commit_id":"old","body":"/drover cancel","submitted_at":"2026-01-02T03:04:05Z","user":{"login":"bo"}}`,
			list(to(thread, 9, cancel(engine.Source{Thread: 9})), reviewed)},
		{"", "pull_request_review.dismissed", aPull, list(prHint)},
		{"", "pull_request_review_comment.created", aPull + "," + commentBy("User", "/drover cancel"),
			list(to(thread, 9, cancel(engine.Source{Thread: 9, Comment: 40, Inline: true})), prHint)},
		{"", "merge_group.checks_requested", `"merge_group":{"head_sha":"g","base_ref":"refs/heads/pr-1-x","head_ref":"refs/heads/gh-readonly-queue/pr-1-x/pr-9-f00"}`,
			list(to(engine.Topic{}, 9, engine.ForeignHead{Commit: "g", Base: "pr-1-x", Group: true}))},

		{"", "check_run.completed", `"check_run":{"head_sha":"abc","app":{"id":2}}`, checks},
		{"own", "check_run.completed", `"check_run":{"head_sha":"abc","app":{"id":77}}`, nil},
		{"", "check_suite.completed", `"check_suite":{"head_sha":"abc","app":{"id":2}}`, checks},
		{"own", "check_suite.completed", `"check_suite":{"head_sha":"abc","app":{"id":77}}`, nil},
		{"", "workflow_run.requested", `"workflow_run":{"head_sha":"abc"}`, checks},
		{"", "status", `"sha":"abc"`, checks},
		{"another App's", "check_run.requested_action", `"check_run":{"head_sha":"abc","app":{"id":2}},"requested_action":{"identifier":"cancel"}`, nil},

		{"branch", "push", `"ref":"refs/heads/a/b"`, list(engine.Delivery{Repo: repo, Topic: engine.BranchTopic(1, "a/b"), Event: engine.Hint{About: engine.AboutBase}})},
		{"workflow", "push", `"ref":"refs/heads/a","commits":[{"modified":[".github/drover.yml"]}]`,
			list(engine.Delivery{Repo: repo, Topic: engine.BranchTopic(1, "a"), Event: engine.Hint{About: engine.AboutAll}})},
		{"tag", "push", `"ref":"refs/tags/v1"`, nil},
		{"", "repository.renamed", `"changes":{}`, list(HintAll(repo))},
		{"away", "repository.transferred", `"repository":{"full_name":"else/app"}`, list(HintAll(engine.Repo{ID: 1}))},
		{"default branch", "repository.edited", `"changes":{"default_branch":{"from":"trunk"}}`, list(HintAll(repo))},
		{"description", "repository.edited", `"changes":{"description":{"from":""}}`, nil},
		{"", "installation.suspend", `"repositories":null`, list(HintAll(repo))},
		{"", "installation_repositories.added", `"repositories_added":[{"id":2,"full_name":"acme/new","private":true}]`,
			list(HintAll(engine.Repo{ID: 2, Name: "acme/new", Installation: 5, Private: true, URL: "https://github.test/acme/new"}))},
		{"", "installation_repositories.removed", `"repositories_removed":[{"id":2,"full_name":"acme/new"}]`, list(HintAll(engine.Repo{ID: 2}))},
		{"", "sub_issues.sub_issue_added", `"parent_issue":{"number":3},"sub_issue":{"number":4}`, list(hint3)},
		{"", "sub_issues.parent_issue_removed", `"parent_issue":{"number":2},"sub_issue":{"number":3}`, list(hint3)},
		{"", "issue_dependencies.blocked_by_removed", `"blocked_issue":{"number":3},"blocking_issue":{"number":4}`, list(hint3)},
	} {
		t.Run(c.event+" "+c.name, func(t *testing.T) {
			if got := translate(t, c.event, c.fields); !reflect.DeepEqual(got, c.want) {
				t.Errorf("got  %+v\nwant %+v", got, c.want)
			}
		})
	}
}

func TestButtonsAreCommands(t *testing.T) {
	for _, c := range []struct {
		action, pulls string
		verb          engine.Verb
		topic         engine.Topic
	}{
		{"requested_action", `[{"number":9}]`, engine.Cancel, engine.ThreadTopic(1, 9)},
		{"requested_action", `[]`, engine.Cancel, engine.CommitTopic(1, "abc")},
		{"rerequested", `[{"number":9}]`, engine.Retry, engine.ThreadTopic(1, 9)},
	} {
		got := translate(t, "check_run."+c.action,
			`"requested_action":{"identifier":"cancel"},"check_run":{"head_sha":"abc","app":{"id":77},"pull_requests":`+c.pulls+`}`)
		if len(got) != 1 {
			t.Fatalf("%+v: got %+v", c, got)
		}
		if command := got[0].Event.(engine.Command); command.Verb != c.verb || command.By != "ada" || got[0].Topic != c.topic || got[0].ID != guid {
			t.Errorf("%+v: got %+v", c, got[0])
		}
	}
}

func TestEventsDoNotShareMemoryWithLaterPayloads(t *testing.T) {
	first := translate(t, "issues.labeled", anIssue+`,"label":{"name":"one"}`)
	translate(t, "issues.labeled", anIssue+`,"label":{"name":"two"}`)
	if label := first[0].Event.(engine.Labeled).Label; label != "one" {
		t.Errorf("the first label became %q", label)
	}
}

func TestManifestSubscribesToWhatIsHandled(t *testing.T) {
	manifest := drover.AppManifest()
	subscribed := append(manifest.Events, "installation", "installation_repositories")
	slices.Sort(subscribed)
	if handled := new(Handler).Handles(); !slices.Equal(handled, subscribed) {
		t.Errorf("handled %v\napp.yml %v", handled, subscribed)
	}
	if _, ok := manifest.Permissions["workflows"]; ok || manifest.Public {
		t.Errorf("the App must be private and unable to change workflows: %+v", manifest)
	}
}

func FuzzHandle(f *testing.F) {
	f.Add("issues", `{"action":"labeled",`+envelope+`,`+anIssue+`,"label":{"name":"\u00e9"}}`)
	f.Add("issue_comment", `{"action":"created",`+envelope+`,`+anIssue+`,`+commentBy("User", "/retry")+`}`)
	f.Add("status", `{"sha":"\`)
	f.Fuzz(func(t *testing.T, event, body string) {
		h := &Handler{Inbox: new(recorder), AppID: appID, Serves: servesAcme}
		if err := h.Handle(t.Context(), event, guid, []byte(body)); err != nil && !errors.Is(err, ErrMalformed) {
			t.Error(err)
		}
	})
}
