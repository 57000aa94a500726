// Package plan reads the ways to split and order work: a planner's plan, a
// pack, and the prerequisites that an issue's text names.
package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/text"
	"drover/internal/yamldoc"
	"drover/schema"
	"drover/store"
)

// PackFile is the file that makes a folder a pack.
const PackFile = "pack.yaml"

// MaxBody is the most bytes in a task's text, which must fit in an issue.
const MaxBody = 24 << 10

// Format tells a planner what to write.
const Format = `summary: Why the work is split this way.
tasks: # each becomes one issue and one pull request
  - id: api
    title: Add the endpoint
    body: What to do, for someone who has read nothing else.
    scope: { allow: ["api/**"] } # optional
    criteria: [Unknown ids give 404] # optional
  - id: ui
    title: Show the result
    body: ...
    depends_on: [api] # starts once these have merged`

// Draft is a checked plan whose texts are not stored yet.
type Draft struct {
	Plan engine.Plan
	// Bodies holds the items' texts by digest, to be kept as blobs.
	Bodies map[string]string
}

// document is a plan as it is written. Its terms apply to every task.
type document struct {
	Summary string `yaml:"summary"`
	Terms   terms  `yaml:",inline"`
	Tasks   []task `yaml:"tasks"`
}

type task struct {
	ID        string   `yaml:"id"`
	Title     string   `yaml:"title"`
	Body      string   `yaml:"body"`
	Prompt    string   `yaml:"prompt"`
	DependsOn []string `yaml:"depends_on"`
	Terms     terms    `yaml:",inline"`
}

type terms struct {
	Scope    workflow.Scope       `yaml:"scope"`
	Verify   []string             `yaml:"verify"`
	Criteria []workflow.Criterion `yaml:"criteria"`
}

// Error is what is wrong with a plan, as opposed to a failure to read it.
type Error struct{ Problems yamldoc.Problems }

func (e *Error) Error() string { return e.Problems.String() }

// Parse checks a planner's plan, in YAML or JSON. Items come after those that
// they depend on. File is only for messages.
func Parse(file string, data []byte, limits workflow.Plans) (Draft, error) {
	return parse(file, data, limits, func(string) ([]byte, error) {
		return nil, errors.New("only a pack can name files; put the text in body")
	})
}

// Pack is Parse for the pack in a folder of repo.
func Pack(repo fs.FS, dir string, limits workflow.Plans) (Draft, error) {
	dir = path.Clean(strings.TrimPrefix(dir, "/"))
	if path.Base(dir) == PackFile {
		dir = path.Dir(dir)
	}
	files, file := yamldoc.Files{FS: repo}, path.Join(dir, PackFile)
	var draft Draft
	data, err := files.Read(file)
	if err != nil {
		reason := err.Error()
		if errors.Is(err, fs.ErrNotExist) {
			reason = "no such file; a pack is a folder with a " + PackFile
		}
		err = &Error{yamldoc.Problems{{File: file, Message: reason}}}
	} else {
		draft, err = parse(file, data, limits, func(name string) ([]byte, error) {
			if !fs.ValidPath(path.Clean(name)) {
				return nil, errors.New("it is outside the pack's folder")
			}
			return files.Read(path.Join(dir, name))
		})
	}
	if files.Err != nil {
		return Draft{}, fmt.Errorf("read the pack: %w", files.Err)
	}
	return draft, err
}

var (
	fileSchema = yamldoc.NewSchema(schema.Plan)
	at         = yamldoc.Path{}.At
)

func parse(file string, data []byte, limits workflow.Plans, read workflow.ReadFunc) (Draft, error) {
	var written document
	doc := yamldoc.Parse(file, data)
	if doc.Decode(fileSchema, &written) && len(written.Tasks) > limits.MaxChildren {
		doc.Errorf(at("tasks"), "has %d tasks, and policies.plans.max_children allows %d", len(written.Tasks), limits.MaxChildren)
	}
	if !doc.Failed() {
		written.Terms.Scope.Clean(doc, at("scope"))
		for i := range written.Tasks {
			written.Tasks[i].complete(doc, at("tasks", i), read)
		}
		checkOrder(doc, written.Tasks)
	}
	if doc.Failed() {
		return Draft{}, &Error{doc.Problems()}
	}
	return written.draft()
}

// complete cleans the task and reads its text.
func (t *task) complete(doc *yamldoc.Doc, where yamldoc.Path, read workflow.ReadFunc) {
	t.Terms.Scope.Clean(doc, where.At("scope"))
	if t.Title = text.Line(t.Title); t.Title == "" {
		doc.Errorf(where.At("title"), "must not be empty")
	}
	switch {
	case t.Prompt != "" && t.Body != "":
		doc.Errorf(where.At("prompt"), "a task has a body or a prompt; remove one")
	case t.Prompt != "":
		var err error
		if t.Body, err = workflow.ReadPrompt(read, t.Prompt, MaxBody); err != nil {
			doc.Errorf(where.At("prompt"), "%v", err)
		}
	case strings.TrimSpace(t.Body) == "":
		doc.Errorf(where, "add a body that says what to do")
	case len(t.Body) > MaxBody:
		doc.Errorf(where.At("body"), "has %d bytes, and the limit is %d", len(t.Body), MaxBody)
	}
}

func checkOrder(doc *yamldoc.Doc, tasks []task) {
	var ids []string
	needs := map[string][]string{}
	for i, t := range tasks {
		if slices.Contains(ids, t.ID) {
			doc.Errorf(at("tasks", i, "id"), "another task is already named %q", t.ID)
		}
		ids, needs[t.ID] = append(ids, t.ID), t.DependsOn
	}
	for i, t := range tasks {
		for j, id := range t.DependsOn {
			if _, ok := needs[id]; !ok {
				doc.Errorf(at("tasks", i, "depends_on", j), "no task is named %q; %s", id, yamldoc.Choices(id, ids))
			}
		}
	}
	for _, cycle := range workflow.Cycles(needs) {
		doc.Errorf(at("tasks", slices.Index(ids, cycle[0]), "depends_on"),
			"these tasks wait for each other, so none could start: %s", strings.Join(cycle, ", "))
	}
}

func (d document) draft() (Draft, error) {
	draft := Draft{Plan: engine.Plan{Summary: strings.TrimSpace(d.Summary)}, Bodies: map[string]string{}}
	waiting := map[string]task{}
	for _, t := range d.Tasks {
		waiting[t.ID] = t
	}
	var place func(id string)
	place = func(id string) {
		t, ok := waiting[id]
		if !ok {
			return
		}
		delete(waiting, id)
		for _, earlier := range t.DependsOn {
			place(earlier)
		}
		body := strings.TrimSpace(t.Body)
		digest := store.Digest([]byte(body))
		draft.Bodies[digest] = body
		draft.Plan.Items = append(draft.Plan.Items, engine.PlanItem{
			ID: id, Title: t.Title, Body: digest, DependsOn: t.DependsOn, Terms: combine(d.Terms, t.Terms),
		})
	}
	for _, t := range d.Tasks {
		place(t.ID)
	}
	// The digest covers all that a person accepts: the items hold their texts' digests.
	content, err := json.Marshal(draft.Plan)
	draft.Plan.Digest = store.Digest(content)
	return draft, err
}

func combine(parts ...terms) engine.Terms {
	var all engine.Terms
	for _, part := range parts {
		if len(part.Scope.Allow)+len(part.Scope.Deny) > 0 {
			all.Scopes = append(all.Scopes, part.Scope)
		}
		all.Verify = append(all.Verify, part.Verify...)
		all.Criteria = append(all.Criteria, part.Criteria...)
	}
	return all
}
