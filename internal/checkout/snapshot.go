package checkout

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"drover/internal/git"
	"drover/internal/run"
)

// Snapshot is for use inside a run. It writes a bundle of the working tree to w
// and returns the tree's id, or "" if the tree is that of start. It works in the
// empty folder scratch, so nothing that the agent did to its .git matters or changes.
func Snapshot(ctx context.Context, workTree, mirror, start, scratch string, w io.Writer) (string, error) {
	if err := (gitDir{mirror: mirror, head: "snapshot"}).write(scratch); err != nil {
		return "", err
	}
	g := gitIn(workTree, scratch, nil)
	tree, err := treeFromOwnIndex(ctx, g, scratch)
	if err != nil {
		// The agent removed its index, or made it one that does not stand alone.
		if err := os.RemoveAll(filepath.Join(scratch, "index")); err != nil {
			return "", err
		}
		if _, err := g.Run(ctx, "read-tree", start); err != nil {
			return "", err
		}
		if tree, err = workingTree(ctx, g); err != nil {
			return "", err
		}
	}
	return bundle(ctx, g, tree, start, w)
}

func treeFromOwnIndex(ctx context.Context, g git.Cmd, scratch string) (string, error) {
	own := filepath.Join(g.Dir, ".git")
	if err := copyIndex(scratch, own); err != nil {
		return "", err
	}
	// What the agent staged or committed is among its own objects.
	alternates, err := os.OpenFile(filepath.Join(scratch, "objects", "info", "alternates"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return "", err
	}
	defer alternates.Close()
	if _, err := alternates.WriteString(filepath.Join(own, "objects") + "\n"); err != nil {
		return "", err
	}
	return workingTree(ctx, g)
}

// workingTree stores every file that is tracked or not ignored, and returns their tree.
func workingTree(ctx context.Context, g git.Cmd) (string, error) {
	return g.Run(ctx, "working-tree") // an alias, so that its steps share one sandbox
}

// bundle writes tree as one commit on start and returns it, unless it is start's own.
func bundle(ctx context.Context, g git.Cmd, tree, start string, w io.Writer) (string, error) {
	if unchanged, err := g.Run(ctx, "rev-parse", start+"^{tree}"); err != nil || unchanged == tree {
		return "", err
	}
	commit, err := g.Run(ctx, "commit-tree", "-p", start, "-m", "Snapshot", tree)
	if err != nil {
		return "", err
	}
	if _, err := g.Run(ctx, "update-ref", run.SnapshotRef, commit); err != nil {
		return "", err
	}
	return tree, g.Stream(ctx, w, "bundle", "create", "--quiet", "-", run.SnapshotRef, "^"+start)
}
