package handlers

import "drover/engine"

// Need says how much of a webhook Drover must see.
type Need int

// The needs.
const (
	// NeedNothing marks a webhook that Drover ignores.
	NeedNothing Need = iota
	// NeedHint marks one for which a hint to all the repository's tasks can stand in.
	NeedHint
	// NeedPayload marks one that may hold something that cannot be read again.
	NeedPayload
)

// Needs judges a webhook by what the delivery log lists of it.
func Needs(eventType, action string) Need { return routes[eventType][action].need }

type route struct {
	need      Need
	translate func(*payload) []engine.Delivery
	// wholeInstallation asks for the repositories that the store knows.
	wholeInstallation bool
}

func hints(f func(*payload) []engine.Delivery) route  { return route{need: NeedHint, translate: f} }
func events(f func(*payload) []engine.Delivery) route { return route{need: NeedPayload, translate: f} }

// byOthers drops the echo of a write whose outcome Drover already knows.
func byOthers(translate func(*payload) []engine.Delivery) func(*payload) []engine.Delivery {
	return func(p *payload) []engine.Delivery {
		if p.echo {
			return nil
		}
		return translate(p)
	}
}

var installationRoute = route{need: NeedPayload, translate: installationChanged, wholeInstallation: true}

// routes holds every webhook that Drover acts on, by event type and action.
var routes = map[string]map[string]route{
	"issues": {
		"labeled":     events(byOthers(issueLabeled)),
		"unlabeled":   events(issueWithdrawn),
		"closed":      events(issueWithdrawn),
		"deleted":     events(issueWithdrawn),
		"transferred": events(issueWithdrawn),
		"reopened":    events(issueReopened),
		"unlocked":    events(issueUnlocked),
	},
	// Never "edited": writers can edit other people's comments.
	"issue_comment": {"created": events(issueCommented), "deleted": events(commentDeleted)},
	"sub_issues": {
		"sub_issue_added":      hints(byOthers(childrenChanged)),
		"sub_issue_removed":    hints(byOthers(childrenChanged)),
		"parent_issue_added":   hints(byOthers(parentChanged)),
		"parent_issue_removed": hints(byOthers(parentChanged)),
	},
	// The blocking_ actions tell of the same links from the other end.
	"issue_dependencies": {
		"blocked_by_added":   hints(byOthers(blockersChanged)),
		"blocked_by_removed": hints(byOthers(blockersChanged)),
	},

	"pull_request": {
		"opened":              events(pullOpened),
		"reopened":            events(pullMoved),
		"synchronize":         events(pullMoved),
		"edited":              events(pullEdited),
		"closed":              hints(pullClosed),
		"labeled":             hints(pullChanged),
		"unlabeled":           hints(pullChanged),
		"ready_for_review":    hints(pullChanged),
		"converted_to_draft":  hints(pullChanged),
		"enqueued":            hints(pullChanged),
		"dequeued":            hints(pullChanged),
		"auto_merge_disabled": hints(pullChanged),
	},
	"pull_request_review": {
		"submitted": events(byOthers(reviewSubmitted)),
		"edited":    hints(pullChanged),
		"dismissed": hints(pullChanged),
	},
	"pull_request_review_comment": {"created": events(byOthers(inlineCommented))},
	"merge_group":                 {"checks_requested": events(mergeGroupFormed)},

	"check_run": {
		"created":          hints(checkRunChanged),
		"completed":        hints(checkRunChanged),
		"requested_action": events(buttonPressed),
		"rerequested":      events(rerunPressed),
	},
	"check_suite": {"completed": hints(checkSuiteChanged)},
	"workflow_run": {
		"requested":   hints(workflowRunChanged),
		"in_progress": hints(workflowRunChanged),
		"completed":   hints(workflowRunChanged),
	},
	"status": {"": hints(statusChanged)},

	"push": {"": hints(pushed)},
	"repository": {
		"edited":      events(repoEdited),
		"renamed":     events(repoChanged),
		"transferred": events(repoChanged),
		"archived":    events(repoChanged),
		"unarchived":  events(repoChanged),
		"privatized":  events(repoChanged),
		"publicized":  events(repoChanged),
		"deleted":     events(repoChanged),
	},
	"installation": {
		"created":                  installationRoute,
		"deleted":                  installationRoute,
		"suspend":                  installationRoute,
		"unsuspend":                installationRoute,
		"new_permissions_accepted": installationRoute,
	},
	"installation_repositories": {
		"added":   events(installationChanged),
		"removed": events(installationChanged),
	},
}
