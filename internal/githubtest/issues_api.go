package githubtest

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// checkText applies the limits on a title and a body.
func checkText(resource, title, body string) error {
	switch {
	case strings.TrimSpace(title) == "":
		return invalid(resource, "title", "title can't be blank")
	case utf8.RuneCountInString(title) > 256:
		return invalid(resource, "title", "title is too long (maximum is 256 characters)")
	}
	return checkBody(resource, body)
}

func checkBody(resource, body string) error {
	if utf8.RuneCountInString(body) > 65536 {
		return invalid(resource, "body", "Body is too long (maximum is 65536 characters)")
	}
	return nil
}

// listed filters issues by state, and puts them in the order asked for.
func (c *call) listed(issues []*Issue) []*Issue {
	state := cmp.Or(c.query.Get("state"), "open")
	issues = filter(issues, func(i *Issue) bool { return i.exists() && (state == "all" || state == i.stateName()) })
	if c.query.Get("sort") == "updated" {
		slices.SortStableFunc(issues, func(a, b *Issue) int { return a.updated.Compare(b.updated) })
	}
	if c.query.Get("direction") != "asc" {
		slices.Reverse(issues)
	}
	return issues
}

// listIssues lists pull requests too.
func (c *call) listIssues() (any, error) {
	issues := filter(c.listed(c.repo.issues), func(i *Issue) bool {
		for name := range strings.SplitSeq(c.query.Get("labels"), ",") {
			if name != "" && !slices.ContainsFunc(i.state.Labels, func(has string) bool { return strings.EqualFold(has, name) }) {
				return false
			}
		}
		return c.wants("creator", i.state.Author) && c.since(i.updated)
	})
	return page(c, issues, (*Issue).json), nil
}

func (c *call) getIssue() (any, error) { return c.withHTML(c.issue.json()), nil }

func (c *call) createIssue() (any, error) {
	var in struct {
		Title, Body string
		Labels      []string
	}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if err := checkText("Issue", in.Title, in.Body); err != nil {
		return nil, err
	}
	return c.repo.openIssue(c.actor(), in.Title, in.Body, in.Labels).json(), nil
}

func (c *call) updateIssue() (any, error) {
	i := c.issue
	in := struct {
		Title, Body, State string
		Reason             string `json:"state_reason"`
		Labels             *[]string
	}{Title: i.state.Title, Body: i.state.Body}
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if err := checkText("Issue", in.Title, in.Body); err != nil {
		return nil, err
	}
	switch in.State {
	case "closed":
		i.close(c.actor(), cmp.Or(in.Reason, "completed"))
	case "open":
		if err := i.reopen(c.actor()); err != nil {
			return nil, err
		}
	}
	i.edit(c.actor(), in.Title, in.Body)
	if in.Labels != nil {
		for _, name := range i.state.Labels {
			if !slices.Contains(*in.Labels, name) {
				i.unlabel(c.actor(), name)
			}
		}
		for _, name := range *in.Labels {
			i.label(c.actor(), name)
		}
	}
	return i.json(), nil
}

func (r *Repo) eventJSON(e event) obj {
	return obj{
		"id": e.id, "node_id": nodeID("E", e.id), "url": r.apiURL("issues/events", e.id), "event": e.kind,
		"actor": r.s.user(e.by), "created_at": stamp(e.at), "commit_id": nil, "commit_url": nil,
		"performed_via_github_app": r.s.viaApp(e.by),
	}.with(e.details)
}

func (c *call) listEvents() (any, error) { return page(c, c.issue.events, c.repo.eventJSON), nil }

// listTimeline lists the events and the comments.
func (c *call) listTimeline() (any, error) {
	events := slices.Concat(c.issue.events, each(c.issue.comments, func(comment *Comment) event {
		return event{comment.ID, "commented", comment.By, comment.Created, comment.json()}
	}))
	slices.SortFunc(events, func(a, b event) int { return cmp.Compare(a.id, b.id) })
	return page(c, events, c.repo.eventJSON), nil
}
