package githubtest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

type label struct {
	id                       int64
	name, color, description string
}

// Labels returns the names of the labels that the repository defines.
func (r *Repo) Labels() []string {
	defer r.s.read()()
	return each(r.labels, func(l *label) string { return l.name })
}

// Label applies a label, and defines it if it is new.
func (i *Issue) Label(by, name string) {
	defer i.repo.s.change()()
	i.label(by, name)
}

// Unlabel removes a label.
func (i *Issue) Unlabel(by, name string) {
	defer i.repo.s.change()()
	i.unlabel(by, name)
}

func (r *Repo) findLabel(name string) *label {
	return find(r.labels, func(l *label) bool { return strings.EqualFold(l.name, name) })
}

func (r *Repo) defineLabel(by string, l label) *label {
	if existing := r.findLabel(l.name); existing != nil {
		return existing
	}
	l.id, l.color = r.s.newID(), cmp.Or(l.color, "ededed")
	r.labels = append(r.labels, &l)
	r.emit("label", "created", by, obj{"label": r.labelJSON(l.name)})
	return &l
}

func (r *Repo) labelJSON(name string) obj {
	l := r.findLabel(name)
	return obj{
		"id": l.id, "node_id": nodeID("LA", l.id), "url": r.apiURL("labels", url.PathEscape(l.name)), "name": l.name,
		"color": l.color, "description": l.description, "default": false, "archived_at": nil, "archived_by": nil,
	}
}

func (i *Issue) label(by, name string) {
	l := i.repo.defineLabel(by, label{name: name})
	if !slices.Contains(i.state.Labels, l.name) {
		i.state.Labels = append(slices.Clip(i.state.Labels), l.name)
		i.announceLabel(by, "labeled", l)
	}
}

func (i *Issue) unlabel(by, name string) (removed bool) {
	l := i.repo.findLabel(name)
	if l == nil || !slices.Contains(i.state.Labels, l.name) {
		return false
	}
	i.state.Labels = without(i.state.Labels, l.name)
	i.announceLabel(by, "unlabeled", l)
	return true
}

func (i *Issue) announceLabel(by, action string, l *label) {
	i.note(by, action, obj{"label": obj{"name": l.name, "color": l.color}})
	i.announce(action, by, obj{"label": i.repo.labelJSON(l.name)})
}

func (c *call) listLabels() (any, error) {
	return page(c, c.repo.labels, func(l *label) obj { return c.repo.labelJSON(l.name) }), nil
}

func (c *call) getLabel() (any, error) {
	if c.repo.findLabel(c.param("name")) == nil {
		return nil, errNotFound
	}
	return c.repo.labelJSON(c.param("name")), nil
}

func (c *call) createLabel() (any, error) {
	var in struct{ Name, Color, Description string }
	switch err := c.decode(&in); {
	case err != nil:
		return nil, err
	case in.Name == "" || utf8.RuneCountInString(in.Name) > 50:
		return nil, invalid("Label", "name", "name must have 1 to 50 characters")
	case utf8.RuneCountInString(in.Description) > 100:
		return nil, invalid("Label", "description", "description is too long (maximum is 100 characters)")
	case c.repo.findLabel(in.Name) != nil:
		return nil, &refusal{http.StatusUnprocessableEntity, "Validation Failed", obj{"resource": "Label", "code": "already_exists", "field": "name"}}
	}
	c.repo.defineLabel(c.actor(), label{name: in.Name, color: in.Color, description: in.Description})
	return c.repo.labelJSON(in.Name), nil
}

func (c *call) deleteLabel() (any, error) {
	l := c.repo.findLabel(c.param("name"))
	if l == nil {
		return nil, errNotFound
	}
	for _, issue := range c.repo.issues {
		issue.unlabel(c.actor(), l.name)
	}
	c.repo.emit("label", "deleted", c.actor(), obj{"label": c.repo.labelJSON(l.name)})
	c.repo.labels = without(c.repo.labels, l)
	return nil, nil
}

func (c *call) listIssueLabels() (any, error) {
	return page(c, c.issue.state.Labels, c.repo.labelJSON), nil
}

func (c *call) addLabels() (any, error) {
	var in struct{ Labels []string }
	// The names come bare, or in an object.
	if json.Unmarshal(c.record.Request, &in.Labels) != nil {
		if err := c.decode(&in); err != nil {
			return nil, err
		}
	}
	for _, name := range in.Labels {
		c.issue.label(c.actor(), name)
	}
	return c.listIssueLabels()
}

func (c *call) removeLabel() (any, error) {
	if !c.issue.unlabel(c.actor(), c.param("name")) {
		return nil, refuse(http.StatusNotFound, "Label does not exist")
	}
	return c.listIssueLabels()
}
