package toolchain_test

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"drover/internal/toolchain"
)

func TestPropose(t *testing.T) {
	const scripts = "\ufeff" + `{"scripts": {"test": "vitest", "lint": "eslint", "deploy": "x"}}`
	for _, c := range []struct {
		files         []string // names and contents
		setup, verify string
	}{
		{nil, "", ""},
		{[]string{"go.mod", "", "Makefile", "test:"}, "go mod download", "go vet ./...; go test ./..."},
		{[]string{"package.json", scripts, "package-lock.json", ""}, "npm ci", "npm run lint; npm run test"},
		{[]string{"package.json", scripts, "pnpm-lock.yaml", "", "Cargo.toml", ""}, "pnpm install --frozen-lockfile; cargo fetch", "pnpm run lint; pnpm run test; cargo test"},
		{[]string{"package.json", `{"scripts": {"test": "echo no test specified"}}`}, "npm install --no-package-lock", ""},
		{[]string{"uv.lock", "", "tests/a.py", ""}, "uv sync --locked", "uv run pytest"},
		{[]string{"pyproject.toml", "[tool.pytest]"}, "python3 -m venv .venv && echo '*' > .venv/.gitignore; .venv/bin/pip install -e . pytest", ".venv/bin/python -m pytest"},
		{[]string{"pom.xml", "", "mvnw", ""}, "", "./mvnw -B verify"},
		{[]string{"Gemfile", "", ".rspec", ""}, "bundle install", "bundle exec rspec"},
		{[]string{"Makefile", "all:\r\ntest: all\r\n"}, "", "make test"},
		{[]string{"Makefile", "test := 1\n"}, "", ""},
	} {
		repo := fstest.MapFS{}
		for pair := range slices.Chunk(c.files, 2) {
			repo[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
		}
		got := toolchain.Propose(repo)
		if strings.Join(got.Setup, "; ") != c.setup || strings.Join(got.Verify, "; ") != c.verify {
			t.Errorf("%q: got %q", c.files, got)
		}
		var written toolchain.Proposal
		if err := yaml.Unmarshal([]byte(got.YAML()), &written); err != nil || !cmp.Equal(got, written) {
			t.Errorf("%q reads back as %q, %v", got.YAML(), written, err)
		}
	}
}
