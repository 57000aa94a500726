package checkout

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"drover/internal/files"
	"drover/internal/git"
)

// maxIndex bounds the copy of an index. A million files take about a tenth of it.
const maxIndex = 1 << 30

// gitDir describes a git folder that borrows a mirror's objects. Writing one
// takes no process, and leaves no room for a template's hooks.
type gitDir struct {
	mirror string
	head   string            // a branch
	refs   map[string]string // commits by full name
}

func (g gitDir) write(dir string) error {
	// The settings serve agents, whose HOME has no git config.
	content := map[string]string{
		"HEAD":                    "ref: refs/heads/" + g.head,
		"objects/info/alternates": filepath.Join(g.mirror, "objects"),
		"refs/heads/.keep":        "",
		"config": "[core]\nrepositoryformatversion = 0\nbare = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n" +
			"[checkout]\nworkers = 0\nthresholdForParallelism = 500\n" +
			// Without the refresh, add stores again each file that was checked out in the index's own second.
			"[alias]\nworking-tree = \"!git update-index -q --unmerged --refresh >/dev/null; git add --all && exec git write-tree\"\n" +
			"[user]\nname = Drover\nemail = drover@localhost",
	}
	for name, commit := range g.refs {
		content[name] = commit
	}
	for name, text := range content {
		if filepath.Clean(name) != name {
			return fmt.Errorf("%q is not the name of a ref", name)
		}
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text+"\n"), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// copyIndex gives a git folder another's index, which spares git from reading
// files that have not changed. The copy keeps the time, by which git knows what
// may have changed in the second that the index was written.
func copyIndex(to, from string) error {
	source, info, err := files.OpenPlain(filepath.Join(from, "index"), maxIndex)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(filepath.Join(to, "index"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(target, source, info.Size())
	return errors.Join(err, target.Close(), os.Chtimes(target.Name(), time.Time{}, info.ModTime()))
}

// gitIn runs git on a working tree with a git folder that is not the tree's own.
func gitIn(workTree, dir string, prefix []string) git.Cmd {
	return git.Cmd{Dir: workTree, Env: []string{"GIT_DIR=" + dir, "GIT_WORK_TREE=" + workTree}, Prefix: prefix}
}
