package githubtest_test

import (
	"fmt"
	"testing"

	. "drover/internal/githubtest" //nolint:revive // the package under test
)

func TestPullRequests(t *testing.T) {
	w := newWorld(t)
	p := w.openPull("agent/issue-1", "", Files{"README.md": "one\ntwo\n"})
	w.has(w.api(422, `POST ~/pulls {"title":"x","head":"acme:agent/issue-1","base":"trunk"}`).body, "already exists")
	w.has(w.api(422, `POST ~/pulls {"title":"x","head":"trunk","base":"trunk"}`).body, "No commits")
	w.is(w.api(200, "GET ~/pulls?head=acme:agent/issue-1").at("*.number"), "[1]")
	w.is(w.api(200, "GET ~/pulls?head=acme:other").at("#"), 0)
	w.is(w.api(200, "GET ~/pulls/1/files").at("*.additions"), "[1]")
	w.is(w.api(200, "GET ~/pulls/1/commits").at("*.author.login"), "[alice]")
	w.is(w.api(200, "GET ~/commits/%s/pulls", p.Head()).at("*.number"), "[1]")
	w.is(w.api(200, `PATCH ~/pulls/1 {"title":"Better"}`).at("title"), "Better")
	w.has(w.api(200, "GET ~/issues/1").at("pull_request.url"), "/pulls/1")

	w.is(w.api(200, "GET ~/pulls/1").at("mergeable"), nil)
	w.is(w.api(200, "GET ~/pulls/1").at("mergeable"), true)
	w.repo.Push("bob", "trunk", "Clash", Files{"README.md": "one\nthree\n"})
	w.is(w.api(200, "GET ~/pulls/1").at("mergeable_state"), "unknown")
	w.is(w.api(200, "GET ~/pulls/1").at("mergeable_state"), "dirty")
	w.has(w.api(405, "PUT ~/pulls/1/merge").body, "not mergeable")
	w.api(422, "PUT ~/pulls/1/update-branch")

	w.repo.RenameBranch("alice", "trunk", "main")
	w.is(p.State().Base+w.repo.DefaultBranch(), "mainmain")
	w.api(301, "GET ~/branches/trunk")
	w.is(w.clone().git("branch", "--show-current"), "main")
	w.api(204, "DELETE ~/git/refs/heads/agent/issue-1")
	w.is(p.State().Open, false)
}

func TestMergeRecordsTheWorld(t *testing.T) {
	w := newWorld(t)
	issue, bystander := w.repo.OpenIssue("alice", "Bug", "", "ready"), w.repo.OpenIssue("alice", "Other", "")
	p := w.openPull("fix", "Closes #1, and see #2", Files{"a": "1"})
	reviewed := p.Head()
	p.Review("bob", Approve, "")
	head := p.Push("alice", "More", Files{"a": "2"})
	w.repo.Check(head, "test", "failure")
	w.is(w.mergeableState(p), "unstable")

	w.api(409, `PUT ~/pulls/3/merge {"sha":%q}`, reviewed)
	w.repo.Configure(func(s *Settings) { s.Methods = []string{"squash"} })
	w.has(w.api(405, "PUT ~/pulls/3/merge").body, "Merge commits are not allowed")
	w.hooks()
	sha := w.api(200, `PUT ~/pulls/3/merge {"sha":%q,"merge_method":"squash","commit_message":"Trailer: x"}`, head).at("sha")
	w.is(w.hooks(), "push check_suite.requested pull_request.closed issues.closed")
	w.is(w.repo.Commit("trunk").Message, "Change (#3)\n\nTrailer: x")
	w.is([]bool{issue.State().Open, bystander.State().Open}, "[false true]")
	w.is(w.api(200, "GET ~/pulls/3").at("merged_by.login"), w.app.Login())
	w.api(405, `PUT ~/pulls/3/merge {"merge_method":"squash"}`)

	m := w.gh.Merges()[0]
	w.is([]any{m.Commit, m.Pinned, m.Pull.Head, m.Reviews[0].Saw}, []any{sha, head, head, reviewed})
	w.is([]any{m.Checks[0].Passed(), m.Issues[0].Open, m.Issues[0].Labels}, "[false true [ready]]")

	w.repo.Push("bob", "trunk", "Later", Files{"later": "x"})
	id := w.api(200, "GET ~/pulls/3").at("node_id")
	reverted := w.graphQL(fmt.Sprintf(`mutation { revertPullRequest(input: {pullRequestId: %q}) { revertPullRequest { number } } }`, id))
	w.is(reverted.at("data.revertPullRequest.revertPullRequest.number"), 4)
	w.is(w.api(200, "GET ~/pulls/4/files").at("*.status"), "[removed]")
}

func TestRulesAreCombinedAndEnforced(t *testing.T) {
	w := newWorld(t)
	p := w.openPull("fix", "", Files{"a": "1"})
	w.repo.AddRuleset("trunk", Rules{Checks: []string{"test"}, CheckApp: CIAppID, Approvals: 1, UpToDate: true})
	w.api(404, "GET ~/branches/trunk/protection")
	branch := w.api(200, "GET ~/branches/trunk")
	w.is(branch.at("protected")+branch.at("protection.required_status_checks.contexts"), "true[]")
	w.repo.Protect("trunk", Rules{Checks: []string{"lint"}, DismissStale: true})
	w.is(w.api(200, "GET ~/branches/trunk/protection").at("required_status_checks.contexts"), "[lint]")
	w.is(w.api(200, "GET ~/rules/branches/trunk").at("*.type"), "[copilot_code_review required_status_checks pull_request]")
	w.repo.Configure(func(s *Settings) { s.RulesUnreadable = true })
	w.has(w.api(403, "GET ~/rules/branches/trunk").body, "Upgrade")

	refusal := func() string { return w.api(405, "PUT ~/pulls/1/merge").at("message") }
	w.has(refusal(), `"test" is expected`)
	p.Review("bob", Approve, "")
	w.repo.Push("bob", "trunk", "Moves on", Files{"b": "1"})
	w.is(w.mergeableState(p), "behind")
	w.api(422, `PUT ~/pulls/1/update-branch {"expected_head_sha":%q}`, w.repo.Head("trunk"))
	w.api(202, `PUT ~/pulls/1/update-branch {"expected_head_sha":%q}`, p.Head())
	w.has(w.hooks(), "pull_request.synchronize pull_request_review.dismissed")

	w.repo.Check(p.Head(), "test", "success")
	w.repo.Check(p.Head(), "lint", "skipped")
	w.repo.Status(p.Head(), "LINT", "failure")
	w.has(refusal(), `"lint" is failing`)
	w.repo.Status(p.Head(), "lint", "success")
	p.Review("stranger", Approve, "")
	w.has(refusal(), "approving review")
	w.is(w.mergeableState(p), "blocked")
	p.Review("bob", Approve, "")
	w.is(w.mergeableState(p), "clean")
	w.api(200, "PUT ~/pulls/1/merge")
	w.is(len(w.repo.Commit("trunk").Parents), 2)
}

func TestUpdateBranchQuirks(t *testing.T) {
	w := newWorld(t)
	w.repo.Configure(func(s *Settings) { s.MoveApprovals = true })
	p := w.openPull("fix", "", Files{"a": "1"})
	seen := p.Head()
	p.Review("bob", Approve, "")
	w.repo.Push("bob", "trunk", "CI", Files{".github/workflows/ci.yml": "on: push"})
	w.has(w.api(403, "PUT ~/pulls/1/update-branch").body, "`workflows` permission")
	w.ok(p.UpdateBranch("bob"))
	w.is(w.api(200, "GET ~/pulls/1/reviews").at("0.commit_id"), p.Head())
	w.is(p.Reviews()[0].Saw, seen)
}

func TestReviews(t *testing.T) {
	w := newWorld(t)
	p := w.openPull("fix", "", Files{"a": "1\n"})
	w.has(w.api(422, `POST ~/pulls/1/reviews {"event":"APPROVE"}`).body, "your own")
	w.is(w.api(201, `POST ~/pulls/1/requested_reviewers {"reviewers":["bob"]}`).at("requested_reviewers.*.login"), "[bob]")
	w.hooks()
	review := p.Review("bob", RequestChanges, "No", Inline{Path: "a", Line: 1, Body: "Why?"})
	w.is(w.hooks(), "pull_request_review.submitted pull_request_review_comment.created")
	w.is(p.State().Reviewers, "[]")

	thread := w.api(200, "GET ~/pulls/1/reviews/%d/comments", review).at("0.id")
	w.api(201, `POST ~/pulls/comments/%s/reactions {"content":"+1"}`, thread)
	w.api(404, `POST ~/issues/comments/%s/reactions {"content":"+1"}`, thread)
	w.api(201, `POST ~/pulls/1/comments/%s/replies {"body":"Because."}`, thread)
	w.api(422, `POST ~/pulls/1/comments {"body":"x","commit_id":%q,"path":"README.md","line":1}`, p.Head())
	w.api(201, `POST ~/pulls/1/comments {"body":"x","commit_id":%q,"path":"a","line":1}`, p.Head())
	w.api(200, `POST ~/pulls/1/reviews {"event":"COMMENT","body":"Done"}`)
	w.is(w.api(200, "GET ~/pulls/1/comments").at("*.in_reply_to_id"), []any{nil, thread, nil})
	p.Dismiss("alice", review)
	w.is(w.api(200, "GET ~/pulls/1/reviews").at("*.state"), "[DISMISSED COMMENTED COMMENTED COMMENTED]")
}

func TestMergeQueue(t *testing.T) {
	w := newWorld(t)
	w.repo.AddRuleset("trunk", Rules{Queue: true, Checks: []string{"test"}})
	w.api(200, "GET ~/rules/branches/trunk")
	var pulls []*Pull
	for n := range 3 {
		p := w.openPull(fmt.Sprint("b", n), "", Files{fmt.Sprint(n): "x"})
		w.repo.Check(p.Head(), "test", "success")
		pulls = append(pulls, p)
	}
	mutate := func(format string, p *Pull) answer {
		return w.graphQL(fmt.Sprintf(format, w.api(200, "GET ~/pulls/%d", p.Number).at("node_id")))
	}
	w.has(w.api(405, "PUT ~/pulls/1/merge").body, "merge queue")
	uuid := w.api(202, "PUT ~/pulls/1/merge-async").at("details.uuid")
	w.has(w.hooks(), "merge_group.checks_requested")
	w.is(w.api(200, "GET ~/pulls/1/merge-async/%s", uuid).at("status"), "enqueued")

	const enqueue = `mutation { enqueuePullRequest(input: {pullRequestId: %q}) { mergeQueueEntry { position } } }`
	w.is(mutate(enqueue, pulls[1]).at("data.enqueuePullRequest.mergeQueueEntry.position"), 2)
	w.ok(pulls[2].Enqueue("alice"))
	w.has(mutate(enqueue, pulls[2]).at("errors.0.message"), "already")
	mutate(`mutation { dequeuePullRequest(input: {id: %q}) { clientMutationId } }`, pulls[2])
	w.is(mutate(`{ node(id: %q) { ... on PullRequest { isInMergeQueue } } }`, pulls[2]).at("data.node.isInMergeQueue"), false)

	w.repo.OnCommit(func(_, sha string) { w.repo.Check(sha, "test", "success") })
	w.repo.Check(pulls[0].MergeGroup(), "test", "failure")
	w.hooks()
	w.is([]bool{pulls[0].State().Queued, pulls[0].State().Merged, pulls[1].State().Merged, pulls[2].State().Merged}, "[false false true false]")
	w.is(w.gh.Merges()[0].Queued, true)
	w.is(w.api(200, "PUT ~/pulls/2/merge-async").at("details.sha"), w.repo.Head("trunk"))
}
