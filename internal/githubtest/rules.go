package githubtest

import (
	"fmt"
	"net/http"
	"slices"
)

// Rules are what a ruleset or classic protection demands of a branch.
type Rules struct {
	Checks       []string
	CheckApp     int64 // the App that must report Checks; any if zero
	UpToDate     bool
	Approvals    int
	DismissStale bool
	Signed       bool
	Linear       bool
	Queue        bool     // classic protection's does not show in the REST API
	Methods      []string // only in a ruleset; all if empty
}

// protection is one source of rules.
type protection struct {
	Rules
	pattern string
	ruleset int64 // zero for classic protection
}

// Protect gives classic protection to the branches that match a pattern, in which * is any text.
func (r *Repo) Protect(pattern string, rules Rules) {
	defer r.s.change()()
	r.protections = filter(r.protections, func(p protection) bool { return p.ruleset != 0 || p.pattern != pattern })
	r.protections = append(r.protections, protection{rules, pattern, 0})
}

// AddRuleset adds a ruleset for the branches that match a pattern, in which * is any text.
func (r *Repo) AddRuleset(pattern string, rules Rules) {
	defer r.s.change()()
	r.protections = append(r.protections, protection{rules, pattern, r.s.newID()})
}

// ClearRules removes all rulesets and protection.
func (r *Repo) ClearRules() {
	defer r.s.change()()
	r.protections = nil
}

func (r *Repo) protectionsOf(branch string) []protection {
	return filter(r.protections, func(p protection) bool { return p.pattern == branch || glob(p.pattern).MatchString(branch) })
}

type requiredCheck struct {
	name string
	app  int64
}

// demands is the union of a branch's rules. Of Rules, it does not use Checks and CheckApp.
type demands struct {
	Rules
	checks    []requiredCheck
	byRuleset bool
}

func (r *Repo) rules(branch string) demands {
	d := demands{Rules: Rules{Methods: mergeMethods}}
	for _, p := range r.protectionsOf(branch) {
		for _, name := range p.Checks {
			d.checks = append(d.checks, requiredCheck{name, p.CheckApp})
		}
		d.Approvals = max(d.Approvals, p.Approvals)
		d.UpToDate, d.DismissStale = d.UpToDate || p.UpToDate, d.DismissStale || p.DismissStale
		d.Signed, d.Queue, d.byRuleset = d.Signed || p.Signed, d.Queue || p.Queue, d.byRuleset || p.ruleset != 0
		if len(p.Methods) > 0 {
			d.Methods = filter(d.Methods, func(method string) bool { return slices.Contains(p.Methods, method) })
		}
		if p.Linear {
			d.Methods = without(d.Methods, "merge")
		}
	}
	return d
}

func unsigned(c *Commit) bool { return !c.Verified }

func (r *Repo) rulesRefusePush(branch, sha string, added []*Commit) bool {
	d := r.rules(branch)
	return d.Approvals > 0 || d.Queue || d.Signed && slices.ContainsFunc(added, unsigned) ||
		slices.ContainsFunc(d.checks, func(c requiredCheck) bool { return r.resultsOn(sha).judge(c) != passing })
}

// violation says why the rules forbid merging the pull request, or nothing.
func (p *Pull) violation(d demands) string {
	for _, required := range d.checks {
		if verdict := p.repo.resultsOn(p.head).judge(required); verdict != passing {
			return fmt.Sprintf("Required status check %q is %s.", required.name, verdict)
		}
	}
	reviews := p.standingReviews()
	switch {
	case d.Approvals > 0 && reviews[RequestChanges] > 0:
		return fmt.Sprintf("%d review requesting changes by reviewers with write access.", reviews[RequestChanges])
	case reviews[Approve] < d.Approvals:
		return fmt.Sprintf("At least %d approving review is required by reviewers with write access.", d.Approvals)
	case d.Signed && slices.ContainsFunc(p.commits(), unsigned):
		return "Commits must have verified signatures."
	case d.UpToDate && !d.Queue && p.behind():
		return "Head branch is out of date with the base branch."
	}
	return ""
}

func (d demands) refuse(violation string) error {
	if d.byRuleset {
		return refuse(http.StatusMethodNotAllowed, "Repository rule violations found\n\n%s\n\n", violation)
	}
	return refuse(http.StatusMethodNotAllowed, "%s", violation)
}

var errUpgrade = refuse(http.StatusForbidden, "Upgrade to GitHub Pro or make this repository public to enable this feature.")

func (c *call) listRules() (any, error) {
	if c.repo.settings.RulesUnreadable {
		return nil, errUpgrade
	}
	var rules []obj
	for _, p := range c.repo.protectionsOf(c.param("branch")) {
		if p.ruleset == 0 {
			continue
		}
		for _, rule := range p.rulesetJSON() {
			rules = append(rules, rule.with(obj{"ruleset_id": p.ruleset, "ruleset_source_type": "Repository", "ruleset_source": c.repo.name}))
		}
	}
	return page(c, rules, same), nil
}

func (r Rules) rulesetJSON() []obj {
	// The first has no bearing on a merge, and is of a type that some client libraries cannot decode.
	rules := []obj{{"type": "copilot_code_review", "parameters": obj{"review_on_push": false}}}
	add := func(wanted bool, kind string, parameters obj) {
		if !wanted {
			return
		}
		rule := obj{"type": kind}
		if parameters != nil {
			rule["parameters"] = parameters
		}
		rules = append(rules, rule)
	}
	methods := r.Methods
	if len(methods) == 0 {
		methods = mergeMethods
	}
	add(len(r.Checks) > 0 || r.UpToDate, "required_status_checks", obj{
		"strict_required_status_checks_policy": r.UpToDate,
		"required_status_checks": each(r.Checks, func(name string) obj {
			if r.CheckApp == 0 {
				return obj{"context": name}
			}
			return obj{"context": name, "integration_id": r.CheckApp}
		}),
	})
	add(r.Approvals > 0 || r.DismissStale || len(r.Methods) > 0, "pull_request", obj{
		"required_approving_review_count": r.Approvals, "dismiss_stale_reviews_on_push": r.DismissStale,
		"allowed_merge_methods": methods, "require_code_owner_review": false, "require_last_push_approval": false,
		"required_review_thread_resolution": false,
	})
	add(r.Queue, "merge_queue", obj{
		"merge_method": "SQUASH", "grouping_strategy": "ALLGREEN", "check_response_timeout_minutes": 60,
		"max_entries_to_build": 1, "max_entries_to_merge": 1, "min_entries_to_merge": 1, "min_entries_to_merge_wait_minutes": 0,
	})
	add(r.Signed, "required_signatures", nil)
	add(r.Linear, "required_linear_history", nil)
	return rules
}

func (r *Repo) classicProtection(branch string) (Rules, bool) {
	for _, p := range r.protectionsOf(branch) {
		if p.ruleset == 0 {
			return p.Rules, true
		}
	}
	return Rules{}, false
}

func (r Rules) statusChecksJSON() obj {
	return obj{
		"contexts": each(r.Checks, same),
		"checks":   each(r.Checks, func(name string) obj { return obj{"context": name, "app_id": orNull(r.CheckApp)} }),
	}
}

func (c *call) getProtection() (any, error) {
	branch := c.param("branch")
	rules, protected := c.repo.classicProtection(branch)
	switch {
	case c.repo.settings.RulesUnreadable:
		return nil, errUpgrade
	case c.repo.head(branch) == "":
		return nil, refuse(http.StatusNotFound, "Branch not found")
	case !protected:
		return nil, refuse(http.StatusNotFound, "Branch not protected")
	}
	url := c.repo.apiURL("branches", branch, "protection")
	o := obj{
		"url": url, "required_linear_history": obj{"enabled": rules.Linear},
		"required_signatures": obj{"url": url + "/required_signatures", "enabled": rules.Signed},
	}
	if len(rules.Checks) > 0 || rules.UpToDate {
		o["required_status_checks"] = rules.statusChecksJSON().with(obj{"strict": rules.UpToDate})
	}
	if rules.Approvals > 0 || rules.DismissStale {
		o["required_pull_request_reviews"] = obj{
			"required_approving_review_count": rules.Approvals, "dismiss_stale_reviews": rules.DismissStale,
			"require_code_owner_reviews": false,
		}
	}
	return o, nil
}

// getBranch shows classic protection's checks, and nothing of rulesets but "protected".
func (c *call) getBranch() (any, error) {
	r, branch := c.repo, c.param("branch")
	if r.head(branch) == "" {
		if to := r.renamed[branch]; to != "" {
			c.header.Set("Location", r.apiURL("branches", to))
			return nil, refuse(http.StatusMovedPermanently, "Moved Permanently")
		}
		return nil, refuse(http.StatusNotFound, "Branch not found")
	}
	rules, classic := r.classicProtection(branch)
	if r.settings.RulesUnreadable {
		rules, classic = Rules{}, false
	}
	level := "off"
	if len(rules.Checks) > 0 {
		level = "everyone"
	}
	return obj{
		"name": branch, "commit": r.commitJSON(r.resolve(branch)), "protected": len(r.protectionsOf(branch)) > 0,
		"protection":     obj{"enabled": classic, "required_status_checks": rules.statusChecksJSON().with(obj{"enforcement_level": level})},
		"protection_url": r.apiURL("branches", branch, "protection"),
		"_links":         obj{"self": r.apiURL("branches", branch), "html": r.webURL("tree", branch)},
	}, nil
}
