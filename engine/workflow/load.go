package workflow

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"drover/internal/yamldoc"
	"drover/schema"
)

// Problem is an error or a warning, with its file and line.
type Problem = yamldoc.Problem

// Problems is what is wrong with a workflow.
type Problems = yamldoc.Problems

// Shipped starts the name of a workflow or prompt that comes with Drover.
const Shipped = "drover:"

// The limits on a workflow. Those on any YAML file apply too.
const (
	MaxStates      = yamldoc.MaxKeys
	MaxPrompts     = 100
	MaxPromptBytes = 64 << 10
)

// ReadFunc returns a file that a workflow names: a prompt by the path as it was
// written, or what it extends as Shipped + NAME + ".yml".
type ReadFunc func(name string) ([]byte, error)

var (
	fileSchema = yamldoc.NewSchema(schema.Workflow)
	at         = yamldoc.Path{}.At
)

// Load parses and checks a workflow. It is nil if any problem is an error. File
// is only for messages.
func Load(file string, data []byte, read ReadFunc) (*Workflow, Problems) {
	doc := parse(file, data, read)
	w := defaults()
	if doc.Decode(fileSchema, w) {
		c := checker{Workflow: w, Doc: doc, states: names(w.States), roles: names(w.Roles), gates: names(w.Gates), decisions: names(w.Decisions)}
		c.readPrompts(read)
		c.cleanPaths()
		c.checkDeclarations()
		c.checkStates()
		c.checkCycles()
		c.warnOfIdleKeys()
		c.warnOfIdleParts()
	}
	if doc.Failed() {
		w = nil
	}
	return w, doc.Problems()
}

func parse(file string, data []byte, read ReadFunc) *yamldoc.Doc {
	doc := yamldoc.Parse(file, data)
	name := doc.Text(at("extends"))
	if name == "" || doc.Failed() {
		return doc
	}
	// The schema lists the names that exist, and explains one that does not.
	if base, err := read(Shipped + name + ".yml"); err == nil {
		doc.Extend(parse(name, base, read), "extends")
	} else if doc.Decode(fileSchema, &struct{}{}) {
		doc.Errorf(at("extends"), "%v", err)
	}
	return doc
}

func defaults() *Workflow {
	return &Workflow{
		EntryState: "queued",
		Policies: Policies{
			MaxConcurrentTasks: 1,
			MaxAgentRuns:       20,
			DryRun:             true,
			BranchPrefix:       "agent/",
			Plans:              Plans{MaxDepth: 2, MaxChildren: 20},
			Risk: Risk{HoldLabel: "hold", TestPaths: []string{
				"**/{test,tests,spec,__tests__}/**", "**/*_{test,spec}.*", "**/*.{test,spec}.*", "**/test_*.py", "**/*{Test,Tests}.*",
			}},
		},
		Routing: Routing{Mode: ModeDeterministic, Threshold: 0.8},
		Prompts: map[string]string{},
	}
}

// checker reports a workflow's problems against the lines of its file.
type checker struct {
	*Workflow
	*yamldoc.Doc
	states, roles, gates, decisions []string // the declared names, sorted
}

func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (c checker) readPrompts(read ReadFunc) {
	reads := 0
	load := func(path yamldoc.Path, name string) {
		if _, done := c.Prompts[name]; done || name == "" {
			return
		}
		if reads++; reads > MaxPrompts {
			c.Errorf(path, "a workflow may name at most %d prompts", MaxPrompts)
		} else if prompt, err := ReadPrompt(read, name, MaxPromptBytes); err != nil {
			c.Errorf(path, "%v", err)
		} else {
			c.Prompts[name] = prompt
		}
	}
	for _, name := range c.roles {
		load(at("roles", name, "prompt"), c.Roles[name].Prompt)
	}
	for _, name := range c.decisions {
		load(at("decisions", name, "impl", "rubric"), c.Decisions[name].Impl.Rubric)
	}
}

// ReadPrompt returns the text of a file that another names, if it has at most limit bytes.
func ReadPrompt(read ReadFunc, name string, limit int) (string, error) {
	data, err := read(name)
	prompt, textErr := yamldoc.ReadText(data)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s does not exist; a path is relative to this file's folder", name)
	case err != nil || textErr != nil:
		return "", fmt.Errorf("cannot read %s: %w", name, errors.Join(err, textErr))
	case len(prompt) > limit:
		return "", fmt.Errorf("%s has %d bytes, and the limit is %d", name, len(prompt), limit)
	case strings.TrimSpace(prompt) == "":
		return "", fmt.Errorf("%s is empty", name)
	}
	return prompt, nil
}

func (c checker) cleanPaths() {
	c.Scope.Clean(c.Doc, at("scope"))
	cleanGlobs(c.Doc, at("policies", "risk", "protected_paths"), c.Policies.Risk.ProtectedPaths)
	cleanGlobs(c.Doc, at("policies", "risk", "test_paths"), c.Policies.Risk.TestPaths)

	// Denying something else must not open .github by accident.
	deny := c.Scope.Deny
	emptied := deny != nil && len(deny) == 0
	if !emptied && !slices.ContainsFunc(deny, func(glob string) bool { return strings.HasPrefix(glob, ".github/") }) {
		c.Scope.Deny = append(deny, ".github/**")
	}
}

// Clean rewrites the globs of the scope at path as patterns from the root of the
// repository, and reports those that could match nothing.
func (s Scope) Clean(doc *yamldoc.Doc, path yamldoc.Path) {
	cleanGlobs(doc, path.At("allow"), s.Allow)
	cleanGlobs(doc, path.At("deny"), s.Deny)
}

func cleanGlobs(doc *yamldoc.Doc, path yamldoc.Path, globs []string) {
	for i, written := range globs {
		glob := strings.TrimPrefix(strings.TrimPrefix(written, "./"), "/")
		if glob == "" || strings.HasSuffix(glob, "/") {
			glob += "**"
		}
		if !doublestar.ValidatePattern(glob) || !fs.ValidPath(glob) || strings.HasPrefix(glob, "!") || strings.Contains(glob, `\*`) {
			doc.Errorf(path.At(i), "%q is not a glob of paths in the repository, such as docs/** or **/*.go", written)
		}
		globs[i] = glob
	}
}
