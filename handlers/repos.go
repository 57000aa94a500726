package handlers

import (
	"path"
	"slices"
	"strings"

	"drover/engine"
	"drover/workflows"
)

const branchPrefix = "refs/heads/"

func pushed(p *payload) []engine.Delivery {
	branch, ok := strings.CutPrefix(p.Ref, branchPrefix)
	if !ok {
		return nil
	}
	hint := engine.Hint{About: engine.AboutBase}
	for _, c := range p.Commits {
		if slices.Contains(slices.Concat(c.Added, c.Modified, c.Removed), workflows.RepoFile) {
			hint.About = engine.AboutAll // dry_run may have changed
		}
	}
	return list(p.toTopic(engine.BranchTopic(p.Repository.ID, branch), hint))
}

func repoChanged(p *payload) []engine.Delivery { return list(HintAll(p.repo())) }

func repoEdited(p *payload) []engine.Delivery {
	if p.Changes.DefaultBranch == nil {
		return nil
	}
	return repoChanged(p)
}

// installationChanged tells the repositories that the payload lists, and those
// known to be in the installation, since not every action comes with a list.
func installationChanged(p *payload) []engine.Delivery {
	var deliveries []engine.Delivery
	for _, repo := range p.known {
		if repo.Installation == p.Installation.ID {
			deliveries = append(deliveries, HintAll(repo))
		}
	}
	for _, r := range slices.Concat(p.Repositories, p.Added) {
		r.URL = p.Installation.Account.URL + "/" + path.Base(r.Name) // these lists leave it out
		deliveries = append(deliveries, HintAll(p.address(r)))
	}
	for _, r := range p.Removed {
		deliveries = append(deliveries, HintAll(engine.Repo{ID: r.ID}))
	}
	return deliveries
}

// HintAll makes every open task of a repository read GitHub again.
func HintAll(repo engine.Repo) engine.Delivery {
	return engine.Delivery{Repo: repo, Topic: engine.RepoTopic(repo.ID), Event: engine.Hint{About: engine.AboutAll}}
}
