package githubtest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// checkInput is the body that creates or updates a check run.
type checkInput struct {
	Name, Status, Conclusion string
	SHA                      string `json:"head_sha"`
	ExternalID               string `json:"external_id"`
	DetailsURL               string `json:"details_url"`
	Actions                  *[]Button
	Output                   *struct {
		Title, Summary *string
		Text           string
		Annotations    []Annotation
	}
}

func (c *call) checkInput() (in checkInput, err error) {
	if err := c.decode(&in); err != nil {
		return in, err
	}
	return in, cmp.Or(in.checkState(), in.checkOutput(), in.checkButtons())
}

func (in checkInput) checkState() error {
	switch {
	case !slices.Contains([]string{"", "queued", "in_progress", "completed"}, in.Status):
		return invalid("CheckRun", "status", "only GitHub Actions can set the status %q", in.Status)
	case in.Conclusion != "" || in.Status == "completed":
		return checkConclusion(in.Conclusion)
	}
	return nil
}

// checkOutput counts bytes, although GitHub's message speaks of characters.
func (in checkInput) checkOutput() error {
	const maxText = 65535
	switch out := in.Output; {
	case out == nil:
		return nil
	case out.Title == nil || out.Summary == nil:
		return invalid("CheckRun", "output", "output needs a title and a summary")
	case len(*out.Summary) > maxText || len(out.Text) > maxText:
		return invalid("CheckRun", "output", "Only 65535 characters are allowed")
	case len(out.Annotations) > 50:
		return invalid("CheckRun", "annotations", "No more than 50 items are allowed")
	}
	for _, a := range in.Output.Annotations {
		if a.Path == "" || a.Message == "" || len(a.Message) > 64<<10 || utf8.RuneCountInString(a.Title) > 255 ||
			a.StartLine < 1 || a.EndLine < a.StartLine || !slices.Contains([]string{"notice", "warning", "failure"}, a.Level) {
			return invalid("CheckRun", "annotations", "the annotation of %q at line %d is invalid", a.Path, a.StartLine)
		}
	}
	return nil
}

func (in checkInput) checkButtons() error {
	fits := func(text string, limit int) bool { return text != "" && utf8.RuneCountInString(text) <= limit }
	for i, b := range *cmp.Or(in.Actions, new([]Button)) {
		if i == 3 || !fits(b.Label, 20) || !fits(b.Description, 40) || !fits(b.Identifier, 20) {
			return invalid("CheckRun", "actions", "at most 3 actions, with a label of 20 characters, a description of 40 and an identifier of 20")
		}
	}
	return nil
}

func (in checkInput) apply(c *Check) {
	c.Name, c.ExternalID, c.DetailsURL = cmp.Or(in.Name, c.Name), cmp.Or(in.ExternalID, c.ExternalID), cmp.Or(in.DetailsURL, c.DetailsURL)
	c.Buttons = *cmp.Or(in.Actions, &c.Buttons)
	if in.Conclusion != "" {
		c.Status, c.Conclusion = "completed", in.Conclusion
	} else if in.Status != "" {
		c.Status, c.Conclusion, c.Completed = in.Status, "", time.Time{}
	}
	if out := in.Output; out != nil {
		c.Title, c.Summary, c.Text = *out.Title, *out.Summary, out.Text
		c.Annotations = slices.Concat(c.Annotations, out.Annotations)
	}
}

func errNoCommit(ref string) error {
	return refuse(http.StatusUnprocessableEntity, "No commit found for SHA: %s", ref)
}

func (c *call) createCheck() (any, error) {
	in, err := c.checkInput()
	switch {
	case err != nil:
		return nil, err
	case in.Name == "":
		return nil, invalid("CheckRun", "name", "name is missing")
	case c.repo.objects.commit(in.SHA) == nil:
		return nil, errNoCommit(in.SHA)
	}
	run := c.repo.suiteOf(c.app, in.SHA).add(in.Name)
	in.apply(run)
	run.changed(true, false)
	return run.json(), nil
}

func (c *call) updateCheck() (any, error) {
	run := c.repo.checks[c.id("check_run_id")]
	in, err := c.checkInput()
	switch {
	case run == nil:
		return nil, errNotFound
	case run.App != c.app.ID:
		return nil, refuse(http.StatusForbidden, "Invalid app_id `%d` - check run can only be modified by the GitHub App that created it.", c.app.ID)
	case err != nil:
		return nil, err
	}
	before := run.Conclusion
	in.apply(run)
	run.changed(false, before == run.Conclusion)
	return run.json(), nil
}

func (c *call) getCheck() (any, error) {
	if run := c.repo.checks[c.id("check_run_id")]; run != nil {
		return run.json(), nil
	}
	return nil, errNotFound
}

func (c *call) listAnnotations() (any, error) {
	run := c.repo.checks[c.id("check_run_id")]
	if run == nil {
		return nil, errNotFound
	}
	return page(c, run.Annotations, func(a Annotation) obj {
		return obj{
			"path": a.Path, "start_line": a.StartLine, "end_line": a.EndLine, "start_column": nil, "end_column": nil,
			"annotation_level": orNull(a.Level), "title": orNull(a.Title), "message": a.Message, "raw_details": nil,
			"blob_href": c.repo.webURL("blob", run.SHA, a.Path),
		}
	}), nil
}

// commit finds the commit that the path's ref names.
func (c *call) commit() (*Commit, error) {
	if commit := c.repo.resolve(c.param("ref")); commit != nil {
		return commit, nil
	}
	return nil, errNoCommit(c.param("ref"))
}

func (c *call) wantsApp(app int64) bool { return c.wants("app_id", strconv.FormatInt(app, 10)) }

// listChecks puts the newest first. "Latest" is per suite, so a name can still repeat.
func (c *call) listChecks() (any, error) {
	commit, err := c.commit()
	if err != nil {
		return nil, err
	}
	hidden := c.repo.hiddenChecks
	runs := filter(reversed(c.repo.resultsOn(commit.SHA).checks), func(run *Check) bool {
		return (c.query.Get("filter") == "all" || slices.Contains(run.suite.latest(), run)) && hidden[run.Name] <= 0 &&
			c.wants("check_name", run.Name) && c.wants("status", run.Status) && c.wantsApp(run.App)
	})
	for name := range hidden {
		hidden[name]--
	}
	return obj{"total_count": len(runs), "check_runs": page(c, runs, (*Check).json)}, nil
}

func (c *call) listSuites() (any, error) {
	commit, err := c.commit()
	if err != nil {
		return nil, err
	}
	suites := filter(c.repo.resultsOn(commit.SHA).suites, func(s *suite) bool { return c.wantsApp(s.app.ID) })
	return obj{"total_count": len(suites), "check_suites": page(c, suites, func(s *suite) obj {
		return s.json().with(obj{"repository": c.repo.json()})
	})}, nil
}
