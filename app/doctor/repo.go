package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/github"
	"drover/internal/registration"
	"drover/internal/toolchain"
	"drover/workflows"
)

// repository says whether a pull request could be merged in a repository, and what would block it.
func (g gitHub) repository(ctx context.Context, name string) Report {
	const subject = "repository"
	if !g.cfg.Serves(name) {
		return Report{Fail(subject, "this host does not serve "+name, "add it to `repos` in drover.yaml")}
	}
	address := engine.Repo{Name: name}
	installation, err := github.Get[registration.Installation](ctx, g.app.Client(), g.app.Repo(address).Path("/installation"))
	if github.Missing(err) {
		return Report{Fail(subject, "the App is not installed on "+name, "check the name, or add the repository at "+registration.InstallURL(g.self))}
	} else if err != nil {
		return Report{Fail(subject, err.Error(), tryAgain)}
	}
	address.Installation = installation.ID
	repo := g.app.Repo(address)
	settings, err := github.Get[github.Repository](ctx, repo.Client, repo.Path(""))
	if err != nil {
		return Report{Fail(subject, err.Error(), tryAgain)}
	}
	if settings.Archived {
		return Report{Fail(subject, name+" is archived", "unarchive it in its settings")}
	}
	branch, err := repo.Branch(ctx, settings.DefaultBranch)
	if github.Missing(err) {
		return Report{Fail(subject, name+" has no commits", "push a first commit to "+settings.DefaultBranch)}
	} else if err != nil {
		return Report{Fail(subject, err.Error(), tryAgain)}
	}
	branch.Rules.Methods = settings.Allowed(branch.Rules.Methods)

	files := contents{ctx, repo, branch.Head}
	w, report := g.workflow(files)
	if w == nil {
		return report
	}
	report = append(report, g.label(ctx, repo, w), checkVerify(w, files))
	ci, err := reportedChecks(ctx, repo, branch.Head, g.app.ID())
	if err != nil {
		return append(report, Fail("checks", err.Error(), tryAgain))
	}
	return append(report, checkMerge(w, branch, ci)...)
}

func (g gitHub) workflow(files fs.FS) (*workflow.Workflow, Report) {
	const subject = "workflow"
	w, problems, err := workflows.FromRepo(files)
	if err != nil {
		return nil, Report{Fail(subject, err.Error(), tryAgain)}
	} else if w == nil {
		return nil, Report{Fail(subject, problems.Err().Error(), "correct it, with the help of `drover validate "+workflows.RepoFile+"`")}
	}
	if err := g.cfg.CheckWorkflow(w); err != nil {
		return w, Report{Fail(subject, err.Error(), "change "+workflows.RepoFile+", or allow it in drover.yaml")}
	}
	return w, Report{Pass(subject, "%s is valid", w.Name)}
}

func (g gitHub) label(ctx context.Context, repo github.Repo, w *workflow.Workflow) Finding {
	name := cmp.Or(w.Label(), g.cfg.Label)
	err := repo.Do(ctx, http.MethodGet, repo.Path("/labels/%s", name), nil, nil)
	if github.Missing(err) {
		return Warn("label", "there is no label "+name+" to start tasks with", "create it under Issues, Labels")
	} else if err != nil {
		return Fail("label", err.Error(), tryAgain)
	}
	return Pass("label", "%s starts a task", name)
}

func checkVerify(w *workflow.Workflow, files fs.FS) Finding {
	if len(w.Verify) > 0 {
		return Pass("verify", "%s", strings.Join(w.Verify, "; "))
	}
	fix := "list the commands that test a change under `verify:` in " + workflows.RepoFile
	if proposal := toolchain.Propose(files).YAML(); proposal != "" {
		if _, err := fs.ReadFile(files, workflows.RepoFile); err != nil {
			proposal = "extends: default\n" + proposal
		}
		fix = "put this in " + workflows.RepoFile + ":\n" + strings.TrimSpace(proposal)
	}
	return Warn("verify", "with no verify commands, pull requests say \"not verified locally\"", fix)
}

// reportedChecks names the checks and statuses that others have reported on a commit.
func reportedChecks(ctx context.Context, repo github.Repo, commit string, self int64) ([]string, error) {
	type report struct {
		Name, Context string
		App           struct{ ID int64 }
	}
	type page struct {
		Runs     []report `json:"check_runs"`
		Statuses []report
	}
	var names []string
	for _, kind := range []string{"check-runs", "status"} {
		reports, err := github.ListIn(ctx, repo.Client, repo.Path("/commits/%s/%s", commit, kind), func(p page) []report { return append(p.Runs, p.Statuses...) })
		if err != nil {
			return nil, err
		}
		for _, r := range reports {
			if r.App.ID != self {
				names = append(names, cmp.Or(r.Name, r.Context))
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// checkMerge judges by ci, the checks on the branch's own head, which are only a
// guess at what a pull request will get.
func checkMerge(w *workflow.Workflow, branch github.Branch, ci []string) (report Report) {
	rules, policies := branch.Rules, w.Policies
	for _, unread := range rules.Unread {
		report = append(report, Warn("rules", "cannot read "+unread, "name the checks to wait for under `expect` in the workflow's github_checks gate"))
	}
	var expected []string
	for _, check := range rules.Checks {
		expected = append(expected, check.Name)
	}
	approvals := rules.Approvals
	for _, name := range slices.Sorted(maps.Keys(w.Gates)) {
		expected, approvals = append(expected, w.Gates[name].Expect...), max(approvals, w.Gates[name].MinApproved)
	}
	slices.Sort(expected)
	unseen := slices.DeleteFunc(slices.Compact(expected), func(name string) bool {
		return slices.ContainsFunc(ci, func(seen string) bool { return strings.EqualFold(seen, name) })
	})
	switch {
	case len(unseen) > 0:
		report = append(report, Warn("checks", fmt.Sprintf("%s must pass, but did not report on the head of %s", strings.Join(unseen, ", "), branch.Name),
			"make sure that every pull request gets them, whatever paths it changes, or its task will time out"))
	case len(ci) > 0:
		report = append(report, Pass("checks", "%s", strings.Join(ci, ", ")))
	case !policies.AllowNoChecks:
		report = append(report, Warn("checks", "no CI ran on the head of "+branch.Name+", and Drover merges no pull request on which none runs",
			"add CI, or set `policies.allow_no_checks: true` in "+workflows.RepoFile))
	}

	method := policies.MergeMethod
	switch {
	case len(rules.Methods) == 0 && !rules.Queue:
		return append(report, Fail("merge", "the repository's settings and the rules of "+branch.Name+" agree on no merge method", "allow squash merging in both"))
	case method != "" && !slices.Contains(rules.Methods, method) && !rules.Queue:
		return append(report, Fail("merge", "the workflow asks for a "+method+" merge, which is not allowed", "set `policies.merge_method` to "+strings.Join(rules.Methods, " or ")))
	}
	var terms []string
	for _, term := range []struct {
		applies bool
		text    string
	}{
		{approvals > 0, fmt.Sprintf("%d approval(s) by people", approvals)},
		{policies.RequireAcceptance, "a writer's /drover accept"},
		{rules.UpToDate, "an up-to-date branch"},
		{rules.Signed, "signed commits"},
		{rules.Queue, "the merge queue"},
	} {
		if term.applies {
			terms = append(terms, term.text)
		}
	}
	detail := "Drover can merge into " + branch.Name
	if policies.DryRun {
		detail = "dry run: Drover gets pull requests into " + branch.Name + " ready, and a person merges"
	}
	if len(terms) > 0 {
		detail += "; that takes " + strings.Join(terms, ", ")
	}
	return append(report, Pass("merge", "%s", detail))
}
