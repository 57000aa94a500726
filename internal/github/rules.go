package github

import (
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"drover/engine"
)

// Branch is a branch and what it demands.
type Branch struct {
	Name string // which differs from the one asked for after a rename
	Head string
	// Rules allows every merge method that the rules do; see Repository.Allowed.
	Rules engine.Rules
}

type requiredChecks struct {
	Strict   bool
	Contexts []string
	Checks   []struct {
		Context string
		App     int64 `json:"app_id"`
	}
}

// protection is classic branch protection. A branch shows the first two fields
// to anyone, and the rest takes the administration permission.
type protection struct {
	Enabled bool
	Checks  requiredChecks `json:"required_status_checks"`
	Reviews struct {
		Count int `json:"required_approving_review_count"`
	} `json:"required_pull_request_reviews"`
	Signatures struct{ Enabled bool } `json:"required_signatures"`
	Linear     struct{ Enabled bool } `json:"required_linear_history"`
}

// rule is one active rule of a ruleset.
type rule struct {
	Type       string
	Parameters struct {
		Checks []struct {
			Context string
			App     int64 `json:"integration_id"`
		} `json:"required_status_checks"`
		Strict    bool     `json:"strict_required_status_checks_policy"`
		Approvals int      `json:"required_approving_review_count"`
		Methods   []string `json:"allowed_merge_methods"`
	}
}

// Branch reads a branch with its rulesets and classic protection combined.
// What the App or the repository's plan may not read is named in Rules.Unread.
func (r Repo) Branch(ctx context.Context, name string) (Branch, error) {
	var (
		branch struct {
			Name       string
			Commit     struct{ SHA string }
			Protection protection
		}
		rules                    []rule
		queue                    bool
		noRulesets, noProtection string
	)
	g, gctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		rules, err = List[rule](gctx, r.Client, r.Path("/rules/branches/%s", name))
		return unread(err, &noRulesets, "rulesets")
	})
	g.Go(func() error {
		err := r.Do(gctx, http.MethodGet, r.Path("/branches/%s", name), nil, &branch)
		if err != nil || !branch.Protection.Enabled {
			return err
		}
		g.Go(func() (err error) {
			queue, err = r.hasQueue(gctx, branch.Name)
			return err
		})
		err = r.Do(gctx, http.MethodGet, r.Path("/branches/%s/protection", branch.Name), nil, &branch.Protection)
		return unread(err, &noProtection, "branch protection")
	})
	if err := g.Wait(); err != nil {
		return Branch{}, err
	}
	if branch.Name != name { // the rules that were read are those of a name no longer in use
		return r.Branch(ctx, branch.Name)
	}
	combined := combine(branch.Protection, rules)
	combined.Queue = combined.Queue || queue
	for _, why := range []string{noRulesets, noProtection} {
		if why != "" {
			combined.Unread = append(combined.Unread, why)
		}
	}
	combined.Checks = slices.DeleteFunc(combined.Checks, func(c engine.RequiredCheck) bool {
		own := (c.App == 0 || c.App == r.app.id) &&
			slices.Contains([]string{engine.TaskCheck, engine.ReviewCheck, engine.VerifyCheck}, c.Name)
		combined.OwnCheck = combined.OwnCheck || own
		return own
	})
	return Branch{name, branch.Commit.SHA, combined}, nil
}

// hasQueue finds the merge queue of classic protection, which REST does not show.
func (r Repo) hasQueue(ctx context.Context, branch string) (bool, error) {
	const query = `query($owner: String!, $name: String!, $branch: String!) {
		repository(owner: $owner, name: $name) { mergeQueue(branch: $branch) { id } } }`
	var data struct {
		Repository struct{ MergeQueue *struct{} }
	}
	err := r.Query(ctx, query, Object{"branch": branch}, &data)
	if Refused(err) { // a server or a plan without queues
		return false, nil
	}
	return data.Repository.MergeQueue != nil, err
}

func unread(err error, why *string, what string) error {
	if message, ok := Refusal(err, http.StatusForbidden, http.StatusNotFound); ok {
		*why = what + ": " + message
		return nil
	}
	return err
}

func combine(classic protection, rules []rule) engine.Rules {
	all := engine.Rules{
		UpToDate: classic.Checks.Strict, Approvals: classic.Reviews.Count, Signed: classic.Signatures.Enabled,
		Methods: []string{"squash", "merge", "rebase"},
	}
	require := func(name string, app int64) {
		// An App of -1 means any.
		if check := (engine.RequiredCheck{Name: name, App: max(app, 0)}); !slices.Contains(all.Checks, check) {
			all.Checks = append(all.Checks, check)
		}
	}
	allowOnly := func(methods ...string) {
		all.Methods = slices.DeleteFunc(all.Methods, func(m string) bool { return !slices.Contains(methods, m) })
	}
	for _, check := range classic.Checks.Checks {
		require(check.Context, check.App)
	}
	if len(classic.Checks.Checks) == 0 {
		for _, name := range classic.Checks.Contexts {
			require(name, 0)
		}
	}
	if classic.Linear.Enabled {
		allowOnly("squash", "rebase")
	}
	for _, rule := range rules {
		switch p := rule.Parameters; rule.Type {
		case "required_status_checks":
			all.UpToDate = all.UpToDate || p.Strict
			for _, check := range p.Checks {
				require(check.Context, check.App)
			}
		case "pull_request":
			all.Approvals = max(all.Approvals, p.Approvals)
			if len(p.Methods) > 0 {
				allowOnly(p.Methods...)
			}
		case "required_linear_history":
			allowOnly("squash", "rebase")
		case "required_signatures":
			all.Signed = true
		case "merge_queue":
			all.Queue = true
		}
	}
	return all
}

// Allowed returns those of the merge methods that the repository's settings allow.
func (r Repository) Allowed(methods []string) []string {
	settings := map[string]*bool{"squash": r.AllowSquash, "merge": r.AllowMerge, "rebase": r.AllowRebase}
	return slices.DeleteFunc(slices.Clone(methods), func(m string) bool { return settings[m] != nil && !*settings[m] })
}
