package web

import (
	"cmp"
	"net/http"
	"strconv"

	"drover/engine"
	"drover/internal/control"
	"drover/internal/fleet"
)

// glance is how many tasks of each group the first page shows.
const glance = 8

// section is a group of tasks on a page.
type section struct {
	Group        string
	Title, Empty string
	Count        int
	Tasks        []control.Summary
}

var headings = []section{
	engine.NeedsPerson: {Title: "Needs a person", Empty: "Nothing is waiting for you."},
	engine.Running:     {Title: "Running", Empty: "No agent is at work."},
	engine.Waiting:     {Title: "Waiting", Empty: "Nothing is queued or waiting for checks."},
	engine.Done:        {Title: "Done", Empty: "Finished tasks will be listed here."},
}

type overviewPage struct {
	frame
	Label    string
	Total    int
	Sections []section
	// Group is set if the page lists only that one. Newer and Older then lead to its other pages.
	Group, Newer, Older string
	Activity            *activity
	Fleet               *fleet.View
}

func (s *site) overview(r *http.Request) (any, error) {
	f, err := s.narrowed(r, "Tasks")
	if err != nil {
		return nil, err
	}
	p := overviewPage{frame: f, Label: s.label, Group: r.FormValue("group")}
	await := s.figures.start(p.Repo)
	var tasks [][]control.Summary
	var counts map[control.Group]int
	if p.Group == "" {
		tasks, counts, err = s.control.Overview(r.Context(), p.Repo, glance)
	} else {
		tasks, counts, err = s.oneGroup(r, &p)
	}
	if err != nil {
		return nil, err
	}
	for i, group := range control.Groups {
		part := headings[i]
		part.Group, part.Count, part.Tasks = string(group), counts[group], tasks[i]
		p.Sections = append(p.Sections, part)
		p.Total += part.Count
	}
	if n := p.Sections[engine.NeedsPerson].Count; n > 0 {
		p.Title = "(" + strconv.Itoa(n) + ") " + p.Title
	}
	p.Activity, p.Fleet = await(), s.control.Workers(r.Context())
	p.Restless = p.Activity == nil || p.Fleet != nil
	return p, nil
}

// oneGroup reads a page of p.Group, and links p to the pages beside it.
func (s *site) oneGroup(r *http.Request, p *overviewPage) ([][]control.Summary, map[control.Group]int, error) {
	offset, err := strconv.Atoi(cmp.Or(r.FormValue("offset"), "0"))
	if err != nil {
		return nil, nil, control.Errorf(control.ErrInvalid, "The offset must be a number.")
	}
	page, err := s.control.List(r.Context(), control.Query{Repo: p.Repo, Group: control.Group(p.Group), Offset: offset})
	from := func(offset int) string { return p.Link("/", "group", p.Group, "offset", strconv.Itoa(max(offset, 0))) }
	if offset > 0 {
		p.Newer = from(offset - control.DefaultLimit)
	}
	if page.More > 0 {
		p.Older = from(offset + control.DefaultLimit)
	}
	tasks := make([][]control.Summary, len(control.Groups))
	for i, group := range control.Groups {
		if string(group) == p.Group {
			tasks[i] = page.Tasks
		}
	}
	return tasks, page.Counts, err
}

type activityPage struct {
	frame
	Activity *activity
}

func (s *site) activity(r *http.Request) (any, error) {
	f, err := s.narrowed(r, "Activity")
	if err != nil {
		return nil, err
	}
	p := activityPage{f, s.figures.start(f.Repo)()}
	p.Restless = p.Activity == nil
	return p, nil
}
