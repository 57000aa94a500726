package githubtest_test

import (
	"fmt"
	"strings"
	"testing"

	. "drover/internal/githubtest" //nolint:revive // the package under test
)

func TestIssuesAndLabels(t *testing.T) {
	w := newWorld(t)
	w.api(201, `POST ~/labels {"name":"agent ready","color":"00ff00"}`)
	w.has(w.api(422, `POST ~/labels {"name":"Agent Ready"}`).body, "already_exists")
	w.is(w.api(200, "GET ~/labels/agent%%20ready").at("color"), "00ff00")
	w.api(201, `POST ~/issues {"title":"Bug","labels":["AGENT READY"]}`)
	w.is(w.hooks(), "label.created issues.opened issues.labeled")
	w.repo.OpenIssue("carol", "Other", "")
	w.is(w.api(200, "GET ~/issues?labels=agent+ready").at("*.user.login"), "[drover[bot]]")

	w.is(w.api(200, `POST ~/issues/1/labels {"labels":["bug"]}`).at("*.name"), "[agent ready bug]")
	w.api(200, "DELETE ~/issues/1/labels/bug")
	w.api(404, "DELETE ~/issues/1/labels/bug")
	w.api(204, "DELETE ~/labels/agent%%20ready")
	w.is(w.api(200, "GET ~/issues/1/labels").at("#"), 0)
	w.is(w.api(200, "GET ~/labels").at("*.name"), "[bug]")
	w.is(w.api(200, `PATCH ~/issues/1 {"state":"closed","state_reason":"not_planned"}`).at("state_reason"), "not_planned")
	w.is(w.api(200, "GET ~/issues").at("*.number"), "[2]")
	w.is(w.api(200, "GET ~/issues/1/events").at("*.event"), "[labeled labeled unlabeled unlabeled closed]")
}

func TestEditsLeaveProof(t *testing.T) {
	w := newWorld(t)
	issue := w.repo.OpenIssue("carol", "Bug", "original", "ready")
	const query = `query($owner: String!, $one: Int!) { repository(owner: $owner, name: "widgets") { issue(number: $one) {
		lastEditedAt editor { login } userContentEdits(first: 5) { nodes { diff } }
		timelineItems(last: 1, itemTypes: [LABELED_EVENT]) { nodes { ... on LabeledEvent { label { name } } } } } } }`
	issue.Edit("carol", "Worse bug", "")
	issue.Comment("carol", "ping")
	w.is(w.graphQL(query).at("data.repository.issue.lastEditedAt"), nil)
	w.is(w.api(200, "GET ~/issues/1/timeline").at("*.event"), "[labeled renamed commented]")

	issue.Edit("mallory", "", "changed")
	after := w.graphQL(query)
	w.has(after.at("data.repository.issue.lastEditedAt"), "Z")
	w.is(after.at("data.repository.issue.editor.login"), "mallory")
	w.is(after.at("data.repository.issue.userContentEdits.nodes.*.diff"), "[changed original]")
	w.is(after.at("data.repository.issue.timelineItems.nodes.*.label.name"), "[ready]")

	w.is(w.graphQL(`{ repository(owner: "acme", name: "widgets") { issue(number: 9) { id } } }`).at("errors.0.type"), "NOT_FOUND")
	w.has(w.graphQL(`{ repository(owner: "acme", name: "widgets") { nonsense } }`).at("errors.0.message"), "nonsense")
}

func TestComments(t *testing.T) {
	w := newWorld(t)
	issue := w.repo.OpenIssue("carol", "Bug", "")
	for n := range 3 {
		issue.Comment("carol", fmt.Sprint(n))
	}
	first := w.api(200, "GET ~/issues/1/comments?per_page=2")
	last := w.api(200, "GET %s", nextPage(w, first))
	w.is(first.at("*.body")+last.at("*.body"), "[0 1][2]")
	w.is(strings.Contains(last.header.Get("Link"), "next"), false)

	w.hooks()
	id := w.api(201, `POST ~/issues/1/comments {"body":"working"}`).at("id")
	w.api(200, `PATCH ~/issues/comments/%s {"body":"done"}`, id)
	w.api(422, `PATCH ~/issues/comments/%s {"body":%q}`, id, strings.Repeat("x", 65537))
	w.is(w.api(200, "GET ~/issues/comments/%s", id).at("performed_via_github_app.id"), w.app.ID)
	w.api(201, `POST ~/issues/comments/%s/reactions {"content":"eyes"}`, id)
	w.api(200, `POST ~/issues/comments/%s/reactions {"content":"eyes"}`, id)
	w.is(w.api(200, "GET ~/issues/comments/%s/reactions", id).at("*.content"), "[eyes]")
	w.api(201, `POST ~/issues/1/reactions {"content":"rocket"}`)
	w.is(issue.CommentsBy(w.app.Login())[0].Body, "done")
	w.api(204, "DELETE ~/issues/comments/%s", id)
	w.api(404, `PATCH ~/issues/comments/%s {"body":"x"}`, id)
	w.is(w.hooks(), "issue_comment.created issue_comment.edited issue_comment.deleted")

	issue.Lock("alice")
	w.api(403, `POST ~/issues/1/comments {"body":"x"}`)
}

func TestPermissionIsNotTheRole(t *testing.T) {
	w := newWorld(t)
	for role, want := range map[string]string{"admin": "admin", "maintain": "write", "triage": "read", "": "read"} {
		w.repo.Grant("carol", role)
		w.is(w.api(200, "GET ~/collaborators/Carol/permission").at("permission"), want)
	}
	w.repo.Configure(func(s *Settings) { s.Private = true })
	w.is(w.api(200, "GET ~/collaborators/dave/permission").at("permission"), "none")
}

func TestLinksGoByID(t *testing.T) {
	w := newWorld(t)
	parent, child := w.repo.OpenIssue("alice", "Epic", ""), w.repo.OpenIssue("alice", "Part", "")
	w.hooks()
	w.api(404, `POST ~/issues/1/sub_issues {"sub_issue_id":%d}`, child.Number)
	w.api(201, `POST ~/issues/1/sub_issues {"sub_issue_id":%d}`, child.ID)
	w.api(422, `POST ~/issues/1/sub_issues {"sub_issue_id":%d}`, child.ID)
	w.api(201, `POST ~/issues/1/dependencies/blocked_by {"issue_id":%d}`, child.ID)
	w.is(w.hooks(), "sub_issues.sub_issue_added sub_issues.parent_issue_added issue_dependencies.blocked_by_added issue_dependencies.blocking_added")
	w.is(w.api(200, "GET ~/issues/1/sub_issues").at("*.number"), "[2]")
	w.is(w.api(200, "GET ~/issues/2/parent").at("number"), 1)
	w.is(w.api(200, "GET ~/issues/1/dependencies/blocked_by").at("*.number"), "[2]")
	w.is(w.api(200, "GET ~/issues/2/dependencies/blocking").at("*.number"), "[1]")
	w.api(200, `DELETE ~/issues/1/sub_issue {"sub_issue_id":%d}`, child.ID)
	w.api(200, "DELETE ~/issues/1/dependencies/blocked_by/%d", child.ID)
	w.is(append(parent.State().SubIssues, parent.State().BlockedBy...), "[]")
}

func TestMoves(t *testing.T) {
	w := newWorld(t)
	other := w.gh.CreateRepo("acme/other", RepoOptions{})
	other.OpenIssue("alice", "First", "", "kept")
	moved := w.repo.OpenIssue("alice", "Moves", "", "kept", "lost").Transfer("alice", other)
	w.is(moved.State().Labels, "[kept]")
	w.is(w.api(301, "GET ~/issues/1/comments").header.Get("Location"), w.gh.APIURL+"/repos/acme/other/issues/2/comments")
	w.repo.OpenIssue("alice", "Goes", "").Delete("alice")
	w.api(410, "GET ~/issues/2")

	w.hooks()
	w.repo.Rename("alice", "acme/gadgets")
	byID := fmt.Sprintf("/repositories/%d", w.repo.ID)
	w.is(w.api(301, "GET ~").header.Get("Location"), w.gh.APIURL+byID)
	w.is(w.api(307, `POST ~/issues {"title":"x"}`).header.Get("Location"), w.gh.APIURL+byID+"/issues")
	w.is(w.api(200, "GET %s", byID).at("name"), "gadgets")
	w.repo.Archive("alice")
	w.api(403, `POST %s/issues {"title":"x"}`, byID)
	w.is(w.hooks(), "repository.renamed repository.archived")
}

func TestPrivateAttachmentsNeedTheSignedAddress(t *testing.T) {
	w := newWorld(t)
	download := func(url string) string {
		a, err := send(t.Context(), "GET", url, "")
		w.ok(err)
		return a.body
	}
	plain := w.repo.Attach([]byte("pixels"))
	w.repo.OpenIssue("carol", "Bug", "![screen]("+plain+")")
	w.is(download(plain), "pixels")
	w.repo.Configure(func(s *Settings) { s.Private = true })
	w.has(download(plain), "404")
	w.is(w.api(200, "GET ~/issues/1").at("body_html"), nil)
	rendered := w.as(w.token, 200, "GET ~/issues/1", "Accept", "application/vnd.github.full+json").at("body_html")
	w.is(download(strings.Split(rendered, `"`)[1]), "pixels")
}
