package githubtest

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// route is one operation of the API.
type route struct {
	// name is the method and the path as GitHub's OpenAPI description has it,
	// with ~ for /repos/{owner}/{repo}.
	name string
	// needs is a kind of caller, or permissions of which the token must have
	// one: to read for a GET, and otherwise to write.
	needs  string
	status int
	handle func(*call) (any, error)
}

const (
	anyone   = "anyone"
	appJWT   = "jwt"
	anyToken = "token"
	threads  = "issues|pull_requests"
)

// routes are tried in order.
var routes = []route{
	{"GET /app", appJWT, 200, (*call).getApp},
	{"GET /app/installations", appJWT, 200, (*call).listInstallations},
	{"GET /app/installations/{installation_id}", appJWT, 200, (*call).getInstallation},
	{"POST /app/installations/{installation_id}/access_tokens", appJWT, 201, (*call).createToken},
	{"GET ~/installation", appJWT, 200, (*call).getRepoInstallation},
	{"GET /app/hook/config", appJWT, 200, (*call).getHookConfig},
	{"PATCH /app/hook/config", appJWT, 200, (*call).updateHookConfig},
	{"GET /app/hook/deliveries", appJWT, 200, (*call).listDeliveries},
	{"GET /app/hook/deliveries/{delivery_id}", appJWT, 200, (*call).getDelivery},
	{"POST /app/hook/deliveries/{delivery_id}/attempts", appJWT, 202, (*call).redeliver},
	{"POST /app-manifests/{code}/conversions", anyone, 201, (*call).convertManifest},
	{"GET /installation/repositories", anyToken, 200, (*call).listInstallationRepos},
	{"DELETE /installation/token", anyToken, 204, (*call).revokeToken},
	{"GET /users/{username}", anyToken, 200, (*call).getUser},
	{"POST /graphql", anyToken, 200, (*call).graphQL},

	{"GET ~", "metadata", 200, (*call).getRepo},
	{"GET ~/collaborators/{username}/permission", "metadata", 200, (*call).getPermission},
	{"GET ~/labels", threads, 200, (*call).listLabels},
	{"POST ~/labels", threads, 201, (*call).createLabel},
	{"GET ~/labels/{name}", threads, 200, (*call).getLabel},
	{"DELETE ~/labels/{name}", threads, 204, (*call).deleteLabel},

	{"GET ~/issues", "issues", 200, (*call).listIssues},
	{"POST ~/issues", "issues", 201, (*call).createIssue},
	{"GET ~/issues/{issue_number}", threads, 200, (*call).getIssue},
	{"PATCH ~/issues/{issue_number}", threads, 200, (*call).updateIssue},
	{"GET ~/issues/{issue_number}/labels", threads, 200, (*call).listIssueLabels},
	{"POST ~/issues/{issue_number}/labels", threads, 200, (*call).addLabels},
	{"DELETE ~/issues/{issue_number}/labels/{name}", threads, 200, (*call).removeLabel},
	{"GET ~/issues/{issue_number}/events", threads, 200, (*call).listEvents},
	{"GET ~/issues/{issue_number}/timeline", threads, 200, (*call).listTimeline},
	{"GET ~/issues/{issue_number}/parent", "issues", 200, (*call).getParent},
	{"GET ~/issues/{issue_number}/sub_issues", "issues", 200, (*call).listSubIssues},
	{"POST ~/issues/{issue_number}/sub_issues", "issues", 201, (*call).addSubIssue},
	{"DELETE ~/issues/{issue_number}/sub_issue", "issues", 200, (*call).removeSubIssue},
	{"GET ~/issues/{issue_number}/dependencies/blocked_by", "issues", 200, (*call).listBlockers},
	{"POST ~/issues/{issue_number}/dependencies/blocked_by", "issues", 201, (*call).addBlocker},
	{"DELETE ~/issues/{issue_number}/dependencies/blocked_by/{issue_id}", "issues", 200, (*call).removeBlocker},
	{"GET ~/issues/{issue_number}/dependencies/blocking", "issues", 200, (*call).listBlocked},

	{"GET ~/issues/{issue_number}/comments", threads, 200, (*call).listComments},
	{"POST ~/issues/{issue_number}/comments", threads, 201, (*call).createComment},
	{"GET ~/issues/comments/{comment_id}", threads, 200, (*call).getComment},
	{"PATCH ~/issues/comments/{comment_id}", threads, 200, (*call).updateComment},
	{"DELETE ~/issues/comments/{comment_id}", threads, 204, (*call).deleteComment},
	{"GET ~/issues/comments/{comment_id}/reactions", threads, 200, (*call).listReactions},
	{"POST ~/issues/comments/{comment_id}/reactions", threads, 201, (*call).react},
	{"POST ~/pulls/comments/{comment_id}/reactions", "pull_requests", 201, (*call).react},
	{"POST ~/issues/{issue_number}/reactions", "issues", 201, (*call).reactToIssue},

	{"GET ~/pulls", "pull_requests", 200, (*call).listPulls},
	{"POST ~/pulls", "pull_requests", 201, (*call).createPull},
	{"GET ~/pulls/{pull_number}", "pull_requests|contents", 200, (*call).getPull},
	{"PATCH ~/pulls/{pull_number}", "pull_requests", 200, (*call).updatePull},
	{"GET ~/pulls/{pull_number}/files", "pull_requests", 200, (*call).listPullFiles},
	{"GET ~/pulls/{pull_number}/commits", "pull_requests", 200, (*call).listPullCommits},
	{"PUT ~/pulls/{pull_number}/update-branch", "pull_requests", 202, (*call).updateBranch},
	{"PUT ~/pulls/{pull_number}/merge", "contents", 200, (*call).mergePull},
	{"PUT ~/pulls/{pull_number}/merge-async", "contents", 202, (*call).mergeAsync},
	{"GET ~/pulls/{pull_number}/merge-async/{uuid}", "contents", 200, (*call).getAsyncMerge},
	{"POST ~/pulls/{pull_number}/requested_reviewers", "pull_requests", 201, (*call).requestReviewers},
	{"GET ~/pulls/{pull_number}/reviews", "pull_requests", 200, (*call).listReviews},
	{"POST ~/pulls/{pull_number}/reviews", "pull_requests", 200, (*call).createReview},
	{"GET ~/pulls/{pull_number}/reviews/{review_id}/comments", "pull_requests", 200, (*call).listReviewComments},
	{"GET ~/pulls/{pull_number}/comments", "pull_requests", 200, (*call).listReviewComments},
	{"POST ~/pulls/{pull_number}/comments", "pull_requests", 201, (*call).createReviewComment},
	{"POST ~/pulls/{pull_number}/comments/{comment_id}/replies", "pull_requests", 201, (*call).createReviewComment},

	{"POST ~/check-runs", "checks", 201, (*call).createCheck},
	{"GET ~/check-runs/{check_run_id}", "checks", 200, (*call).getCheck},
	{"PATCH ~/check-runs/{check_run_id}", "checks", 200, (*call).updateCheck},
	{"GET ~/check-runs/{check_run_id}/annotations", "checks", 200, (*call).listAnnotations},
	{"GET ~/commits/{ref}/check-runs", "checks", 200, (*call).listChecks},
	{"GET ~/commits/{ref}/check-suites", "checks", 200, (*call).listSuites},
	{"GET ~/commits/{ref}/status", "statuses", 200, (*call).getCombinedStatus},
	{"GET ~/commits/{ref}/statuses", "statuses", 200, (*call).listStatuses},
	{"GET ~/actions/runs", "actions", 200, (*call).listWorkflows},
	{"GET ~/actions/runs/{run_id}", "actions", 200, (*call).getWorkflow},
	{"GET ~/actions/runs/{run_id}/jobs", "actions", 200, (*call).listJobs},
	{"POST ~/actions/runs/{run_id}/rerun", "actions", 201, (*call).rerunWorkflow},
	{"POST ~/actions/runs/{run_id}/rerun-failed-jobs", "actions", 201, (*call).rerunFailedJobs},
	{"GET ~/actions/jobs/{job_id}", "actions", 200, (*call).getJob},
	{"GET ~/actions/jobs/{job_id}/logs", "actions", 302, (*call).getJobLog},
	{"POST ~/actions/jobs/{job_id}/rerun", "actions", 201, (*call).rerunJob},

	{"GET ~/rules/branches/{branch}", "metadata", 200, (*call).listRules},
	{"GET ~/branches/{branch}/protection", "administration", 200, (*call).getProtection},
	{"GET ~/branches/{branch}", "contents", 200, (*call).getBranch},

	{"GET ~/contents/{path}", "contents", 200, (*call).getContents},
	{"GET ~/compare/{basehead}", "contents", 200, (*call).compare},
	{"GET ~/commits", "contents", 200, (*call).listCommits},
	{"GET ~/commits/{commit_sha}/pulls", "pull_requests", 200, (*call).listCommitPulls},
	{"GET ~/commits/{ref}", "contents", 200, (*call).getCommit},
	{"GET ~/git/ref/{ref}", "contents", 200, (*call).getRef},
	{"POST ~/git/refs", "contents", 201, (*call).createRef},
	{"PATCH ~/git/refs/{ref}", "contents", 200, (*call).updateRef},
	{"DELETE ~/git/refs/{ref}", "contents", 204, (*call).deleteRef},
	{"GET ~/git/blobs/{file_sha}", "contents", 200, (*call).getBlob},
	{"POST ~/git/blobs", "contents", 201, (*call).createBlob},
	{"GET ~/git/trees/{tree_sha}", "contents", 200, (*call).getTree},
	{"POST ~/git/trees", "contents", 201, (*call).createTree},
	{"GET ~/git/commits/{commit_sha}", "contents", 200, (*call).getGitCommit},
	{"POST ~/git/commits", "contents", 201, (*call).createGitCommit},
}

func (r *route) template() string {
	return strings.Replace(r.name, "~", "/repos/{owner}/{repo}", 1)
}

// patterns has the expression that matches each of routes.
var patterns = sync.OnceValue(func() []*regexp.Regexp {
	parameter := regexp.MustCompile(`\{\w+\}`)
	return each(routes, func(r route) *regexp.Regexp {
		return regexp.MustCompile("^" + parameter.ReplaceAllStringFunc(r.template(), func(braced string) string {
			name, value := strings.Trim(braced, "{}"), `[^/]+`
			switch {
			case strings.HasSuffix(name, "_id"), strings.HasSuffix(name, "_number"):
				value = `\d+`
			case name == "ref", name == "branch", name == "basehead", name == "tree_sha":
				value = `.+`
			case name == "path":
				value = `.*`
			}
			return "(?P<" + name + ">" + value + ")"
		}) + "$")
	})
})

// match finds the call's route, or nil, and records it with its parameters.
func (c *call) match() *route {
	line := c.record.Method + " " + c.s.pathByName(c.record.Path)
	for i, pattern := range patterns() {
		values := pattern.FindStringSubmatch(line)
		if values == nil {
			continue
		}
		c.record.Route, c.record.Params = routes[i].template(), map[string]string{}
		for j, name := range pattern.SubexpNames()[1:] {
			c.record.Params[name], _ = url.PathUnescape(values[j+1]) // the server has parsed it once
		}
		return &routes[i]
	}
	return nil
}

// pathByName rewrites /repositories/ID, where redirects lead, to /repos/OWNER/NAME.
func (s *Server) pathByName(path string) string {
	rest, ok := strings.CutPrefix(path, "/repositories/")
	if !ok {
		return path
	}
	id, _, _ := strings.Cut(rest, "/")
	defer s.read()()
	if repo := find(s.repos, func(r *Repo) bool { return strconv.FormatInt(r.ID, 10) == id }); repo != nil {
		return "/repos/" + repo.name + rest[len(id):]
	}
	return path
}
