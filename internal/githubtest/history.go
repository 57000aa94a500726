package githubtest

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// divergence is how two commits are related.
type divergence struct {
	ahead, behind []*Commit // what only the head has, and only the base; oldest first
	mergeBase     string    // empty for unrelated histories
}

// diverge walks back from both commits, newest generation first, until only shared history is left.
func (o *objects) diverge(base, head string) divergence {
	const fromBase, fromHead, fromBoth = 1, 2, 3
	var d divergence
	frontier := map[*Commit]int{o.commit(base): fromBase}
	frontier[o.commit(head)] |= fromHead
	delete(frontier, nil)
	for len(frontier) > 0 {
		newest := slices.MaxFunc(slices.Collect(maps.Keys(frontier)), func(a, b *Commit) int {
			return cmp.Or(cmp.Compare(a.generation, b.generation), cmp.Compare(a.SHA, b.SHA))
		})
		side := frontier[newest]
		switch side {
		case fromBase:
			d.behind = append(d.behind, newest)
		case fromHead:
			d.ahead = append(d.ahead, newest)
		default:
			d.mergeBase = cmp.Or(d.mergeBase, newest.SHA)
		}
		if slices.Min(slices.Collect(maps.Values(frontier))) == fromBoth {
			break
		}
		delete(frontier, newest)
		for _, parent := range newest.Parents {
			frontier[o.commit(parent)] |= side
		}
	}
	slices.Reverse(d.ahead)
	slices.Reverse(d.behind)
	return d
}

// fileChange is a file that differs between two trees.
type fileChange struct {
	path     string
	from, to entry
}

// treeOf is empty for no commit.
func (o *objects) treeOf(commit string) string {
	if c := o.commit(commit); c != nil {
		return c.Tree
	}
	return ""
}

// diff lists the files that differ between two commits, by path.
func (o *objects) diff(from, to string) []fileChange {
	return o.diffEntries("", entry{treeMode, o.treeOf(from)}, entry{treeMode, o.treeOf(to)})
}

func (o *objects) diffEntries(path string, from, to entry) []fileChange {
	if from == to {
		return nil
	}
	var before, after map[string]entry
	if from.mode == treeMode {
		before, from = o.tree(from.sha), entry{}
	}
	if to.mode == treeMode {
		after, to = o.tree(to.sha), entry{}
	}
	var changes []fileChange
	if from != to {
		changes = append(changes, fileChange{path, from, to})
	}
	if path != "" {
		path += "/"
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		changes = append(changes, o.diffEntries(path+name, before[name], after[name])...)
	}
	return changes
}

// countLines estimates a change's size. It takes a moved line for an unchanged one.
func (o *objects) countLines(change fileChange) (additions, deletions int) {
	balance := map[string]int{}
	for sign, e := range map[int]entry{-1: change.from, 1: change.to} {
		content, _ := o.read("blob", e.sha)
		for line := range bytes.Lines(content) {
			balance[string(line)] += sign
		}
	}
	for _, n := range balance {
		additions, deletions = additions+max(n, 0), deletions+max(-n, 0)
	}
	return additions, deletions
}
