// Package workflows holds the workflows and prompts that come with Drover, and
// loads a repository's own on top of them.
package workflows

import (
	"embed"
	"errors"
	"io/fs"
	"path"
	"strings"

	"drover/engine/workflow"
	"drover/internal/yamldoc"
)

// RepoFile is where a repository keeps its workflow.
const RepoFile = ".github/drover.yml"

//go:embed *.yml *.md
var shipped embed.FS

// Names lists the shipped workflows.
func Names() []string { return []string{"default", "quick", "team"} }

// Default returns the workflow of a repository that has no file.
func Default() *workflow.Workflow {
	w, problems := Load("default", []byte("extends: default"), shipped.ReadFile)
	if err := problems.Err(); err != nil {
		panic(err) // the file is embedded, and a test loads it
	}
	return w
}

// Load checks the workflow in data, and returns nil if any problem is an error.
// Read gets each prompt's path joined to file's folder.
func Load(file string, data []byte, read func(path string) ([]byte, error)) (*workflow.Workflow, workflow.Problems) {
	return workflow.Load(file, data, func(name string) ([]byte, error) {
		if name, ok := strings.CutPrefix(name, workflow.Shipped); ok {
			return shipped.ReadFile(name)
		}
		if path.IsAbs(name) {
			return nil, errors.New("the path must be relative to the workflow's folder")
		}
		return read(path.Join(path.Dir(file), name))
	})
}

// FromRepo returns the workflow of the repository whose files are in repo: its
// own, or the default. An invalid file gives problems and no workflow. The error
// says that repo could not be read, which is no verdict on the file.
func FromRepo(repo fs.FS) (*workflow.Workflow, workflow.Problems, error) {
	files := yamldoc.Files{FS: repo}
	var (
		w        *workflow.Workflow
		problems workflow.Problems
	)
	const misnamed = ".github/drover.yaml"
	if data, err := files.Read(RepoFile); err == nil {
		w, problems = Load(RepoFile, data, files.Read)
	} else if !errors.Is(err, fs.ErrNotExist) {
		problems = workflow.Problems{{File: RepoFile, Message: err.Error()}}
	} else if _, err := files.Read(misnamed); err == nil {
		problems = workflow.Problems{{File: misnamed, Line: 1, Message: "rename this file to " + RepoFile}}
	} else {
		w = Default()
	}
	if files.Err != nil {
		return nil, nil, files.Err
	}
	return w, problems, nil
}
