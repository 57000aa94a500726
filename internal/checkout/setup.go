package checkout

import (
	"context"
	"path"
	"slices"
	"strings"

	"drover/internal/files"
)

// setup records the commands that prepared a checkout, and the commit that it held.
type setup struct {
	Commands []string
	Commit   string
}

// dependencyFiles are the names of files that say what a project installs.
var dependencyFiles = []string{
	"*.lock", "*.lockb", "*-lock.*", "*.lock.*", "*.toml", "*.gradle", "*.gradle.kts", "*.gemspec", "*.cabal", "*.*proj", "*.props",
	"go.mod", "go.sum", "go.work", "package.json", "npm-shrinkwrap.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc*", "deno.json*",
	"requirements*", "constraints*.txt", "setup.py", "setup.cfg", "Pipfile", "environment.y*ml", "Gemfile", "pom.xml", "build.sbt",
	"composer.json", "mix.exs", "pubspec.yaml", "Package.swift", "Package.resolved", "vcpkg.json", "conanfile.*", "CMakeLists.txt",
	"Makefile", "GNUmakefile", "[Jj]ustfile", "Taskfile.y*ml", ".tool-versions", ".nvmrc", ".*-version",
}

// NeedsSetup reports whether commands must run before the checkout is used.
// They need not if they ran here before, and since then no file has changed that
// lists dependencies or that they name.
func (c Checkout) NeedsSetup(ctx context.Context, commands []string) (bool, error) {
	s, err := c.state()
	if err != nil || len(commands) == 0 {
		return false, err
	}
	if !slices.Equal(s.Setup.Commands, commands) {
		return true, nil
	}
	changed, err := c.mirror().Run(ctx, "diff-tree", "-r", "-z", "--name-only", s.Setup.Commit, s.Commit)
	if err != nil {
		return true, ctx.Err() // the mirror has let go of the older commit
	}
	script := strings.Join(commands, "\n")
	for name := range strings.FieldsFuncSeq(changed, func(r rune) bool { return r == 0 }) {
		if strings.Contains(script, name) || listsDependencies(path.Base(name)) {
			return true, nil
		}
	}
	return false, nil
}

func listsDependencies(name string) bool {
	return slices.ContainsFunc(dependencyFiles, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // the patterns are well formed
		return matched
	})
}

// Setup calls install, which runs commands and reports whether they passed, and
// remembers the outcome for NeedsSetup.
func (c Checkout) Setup(ctx context.Context, commands []string, install func() (bool, error)) error {
	s, err := c.state()
	if err != nil {
		return err
	}
	// Until they pass, the commands have undone whatever was installed before.
	s.Setup = setup{}
	if err := files.Put(c.stateFile(), s); err != nil {
		return err
	}
	passed, err := install()
	if err != nil {
		return err
	}
	g, err := c.confined()
	if err != nil {
		return err
	}
	tree, err := workingTree(ctx, g)
	if err != nil {
		return err
	}
	pristine, err := c.mirror().Run(ctx, "rev-parse", s.Commit+"^{tree}")
	switch {
	case err != nil:
		return err
	case tree != pristine: // the next Set removes their output, so they must run again
		s.Generated = tree
	case passed:
		s.Setup = setup{commands, s.Commit}
	}
	return files.Put(c.stateFile(), s)
}
