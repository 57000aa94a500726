// Package toolchain proposes a repository's setup and verify commands from the
// files at its root.
package toolchain

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"drover/internal/yamldoc"
)

// Proposal holds shell commands for a workflow's setup and verify.
type Proposal struct{ Setup, Verify []string }

// Propose returns the usual commands of each toolchain that it finds. A file
// that cannot be read counts as absent.
func Propose(repo fs.FS) Proposal {
	r := root{repo}
	var all Proposal
	for _, p := range []Proposal{r.golang(), r.node(), r.python(), r.rust(), r.java(), r.ruby()} {
		all.Setup = append(all.Setup, p.Setup...)
		all.Verify = append(all.Verify, p.Verify...)
	}
	if len(all.Verify) == 0 && testTarget.MatchString(r.read("Makefile")) {
		all.Verify = []string{"make test"}
	}
	return all
}

var testTarget = regexp.MustCompile(`(?m)^test\s*:($|[^=])`)

// YAML returns the proposal as keys of a workflow, or "" if it is empty.
func (p Proposal) YAML() string {
	var b strings.Builder
	list := func(key string, commands []string) {
		if len(commands) > 0 {
			fmt.Fprintf(&b, "%s:\n  - %s\n", key, strings.Join(commands, "\n  - "))
		}
	}
	list("setup", p.Setup)
	list("verify", p.Verify)
	return b.String()
}

type root struct{ fs.FS }

func (r root) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := fs.Stat(r.FS, name)
		return err == nil
	})
}

func (r root) read(name string) string {
	files := yamldoc.Files{FS: r.FS}
	data, _ := files.Read(name)
	content, _ := yamldoc.ReadText(data)
	return content
}

func (r root) golang() Proposal {
	if !r.has("go.mod") {
		return Proposal{}
	}
	return Proposal{[]string{"go mod download"}, []string{"go vet ./...", "go test ./..."}}
}

func (r root) rust() Proposal {
	if !r.has("Cargo.toml") {
		return Proposal{}
	}
	return Proposal{[]string{"cargo fetch"}, []string{"cargo test"}}
}

func (r root) node() Proposal {
	var manifest struct{ Scripts map[string]string }
	if json.Unmarshal([]byte(r.read("package.json")), &manifest) != nil {
		return Proposal{}
	}
	// Setup must not change the tree, so each command leaves the lock file alone.
	tool, install := "npm", "npm install --no-package-lock"
	switch {
	case r.has("pnpm-lock.yaml"):
		tool, install = "pnpm", "pnpm install --frozen-lockfile"
	case r.has("bun.lock", "bun.lockb"):
		tool, install = "bun", "bun install --frozen-lockfile"
	case r.has("yarn.lock") && r.has(".yarnrc.yml"):
		tool, install = "yarn", "yarn install --immutable"
	case r.has("yarn.lock"):
		tool, install = "yarn", "yarn install --frozen-lockfile"
	case r.has("package-lock.json", "npm-shrinkwrap.json"):
		install = "npm ci"
	}
	p := Proposal{Setup: []string{install}}
	for _, name := range []string{"lint", "typecheck", "test"} {
		// npm init writes a test script that always fails.
		if script := manifest.Scripts[name]; script != "" && !strings.Contains(script, "no test specified") {
			p.Verify = append(p.Verify, tool+" run "+name)
		}
	}
	return p
}

func (r root) python() Proposal {
	var p Proposal
	// A virtual environment outside git's sight keeps the tree clean.
	const venv = "python3 -m venv .venv && echo '*' > .venv/.gitignore"
	var run string
	switch {
	case r.has("uv.lock"):
		p.Setup, run = []string{"uv sync --locked"}, "uv run "
	case r.has("poetry.lock"):
		p.Setup, run = []string{"poetry install"}, "poetry run "
	case r.has("requirements.txt"):
		p.Setup, run = []string{venv, ".venv/bin/pip install -r requirements.txt pytest"}, ".venv/bin/python -m "
	case r.has("pyproject.toml", "setup.py"):
		p.Setup, run = []string{venv, ".venv/bin/pip install -e . pytest"}, ".venv/bin/python -m "
	default:
		return p
	}
	if r.has("tests", "test", "pytest.ini", "conftest.py") || strings.Contains(r.read("pyproject.toml"), "pytest") {
		p.Verify = []string{run + "pytest"}
	}
	return p
}

func (r root) java() Proposal {
	for _, build := range []struct{ file, command string }{
		{"gradlew", "./gradlew check"}, {"mvnw", "./mvnw -B verify"}, {"pom.xml", "mvn -B verify"},
		{"build.gradle", "gradle check"}, {"build.gradle.kts", "gradle check"},
	} {
		if r.has(build.file) {
			return Proposal{Verify: []string{build.command}}
		}
	}
	return Proposal{}
}

func (r root) ruby() Proposal {
	if !r.has("Gemfile") {
		return Proposal{}
	}
	p := Proposal{Setup: []string{"bundle install"}}
	if r.has(".rspec", "spec") {
		p.Verify = []string{"bundle exec rspec"}
	} else if r.has("Rakefile") && r.has("test") {
		p.Verify = []string{"bundle exec rake test"}
	}
	return p
}
