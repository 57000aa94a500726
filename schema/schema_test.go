package schema_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gopkg.in/yaml.v3"

	"drover/engine/workflow"
	"drover/internal/config"
	"drover/internal/plan"
	"drover/schema"
	"drover/workflows"
)

var update = flag.Bool("update", false, "rewrite the docs' tables of keys")

type key struct{ name, description string }

// keys lists a schema's keys in order. NAME stands for any key, and [] for any
// item. With brief, a shared definition is spelt out only once.
func keys(t *testing.T, data []byte, brief bool) []key {
	var doc yaml.Node // unlike encoding/json, it keeps the order
	if err := yaml.Unmarshal(data, &doc); err != nil {
		t.Fatal(err)
	}
	get := func(n *yaml.Node, name string) *yaml.Node {
		for pair := range slices.Chunk(n.Content, 2) {
			if pair[0].Value == name {
				return pair[1]
			}
		}
		return &yaml.Node{}
	}
	var (
		found []key
		seen  = map[string]bool{}
		walk  func(n *yaml.Node, path string)
	)
	walk = func(n *yaml.Node, path string) {
		if n.Kind != yaml.MappingNode {
			return
		}
		found = append(found, key{strings.TrimPrefix(path, "."), get(n, "description").Value})
		if name, ok := strings.CutPrefix(get(n, "$ref").Value, "#/$defs/"); ok && (!brief || !seen[name]) {
			seen[name], n = true, get(get(doc.Content[0], "$defs"), name)
		}
		for pair := range slices.Chunk(get(n, "properties").Content, 2) {
			walk(pair[1], path+"."+pair[0].Value)
		}
		walk(get(n, "additionalProperties"), path+".NAME")
		walk(get(n, "items"), path+"[]")
	}
	walk(doc.Content[0], "")
	return found
}

// fields lists the keys that a Go type reads, named as keys names them.
func fields(typ reflect.Type, path string) []string {
	found := []string{strings.TrimPrefix(path, ".")}
	switch typ.Kind() {
	case reflect.Map:
		found = append(found, fields(typ.Elem(), path+".NAME")...)
	case reflect.Slice:
		found = append(found, fields(typ.Elem(), path+"[]")...)
	case reflect.Struct:
		for field := range typ.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "-" && field.IsExported() {
				found = append(found, fields(field.Type, path+"."+name)...)
			}
		}
	}
	return found
}

func TestSchemasHaveTheKeysThatTheCodeReads(t *testing.T) {
	for _, c := range []struct {
		schema []byte
		typ    reflect.Type
		unread []string // the loader handles these itself
	}{
		{schema.Config, reflect.TypeFor[config.Config](), nil},
		{schema.Workflow, reflect.TypeFor[workflow.Workflow](), []string{
			"extends", "roles.NAME.task_delivery", "roles.NAME.workspace", "gates.NAME.head", "gates.NAME.all_passing",
		}},
	} {
		var declared []string
		for _, k := range keys(t, c.schema, false) {
			declared = append(declared, k.name)
		}
		read := append(fields(c.typ, ""), c.unread...)
		slices.Sort(declared)
		slices.Sort(read)
		if diff := cmp.Diff(read, declared); diff != "" {
			t.Errorf("%s (-code +schema):\n%s", c.typ, diff)
		}
	}
}

func readDoc(t *testing.T, name string) []byte {
	t.Helper()
	page, err := os.ReadFile("../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return page
}

var table = regexp.MustCompile(`(?m)^\| Key \| Meaning \|\n(\|.*\n)*`)

func TestDocsListEveryKey(t *testing.T) {
	for name, data := range map[string][]byte{"configuration.md": schema.Config, "workflows.md": schema.Workflow, "plans.md": schema.Plan} {
		want := []byte("| Key | Meaning |\n|---|---|\n")
		for _, k := range keys(t, data, true) {
			if k.description != "" {
				want = fmt.Appendf(want, "| `%s` | %s |\n", k.name, k.description)
			}
		}
		page := readDoc(t, name)
		if *update {
			if err := os.WriteFile("../docs/"+name, table.ReplaceAllLiteral(page, want), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if diff := cmp.Diff(string(table.Find(page)), string(want)); diff != "" {
			t.Errorf("%s is stale; run go test ./schema -update:\n%s", name, diff)
		}
	}
	page := readDoc(t, "workflows.md")
	for _, event := range workflow.Events() {
		if !bytes.Contains(page, []byte("| `"+event+"` |")) {
			t.Errorf("workflows.md lacks the event %s", event)
		}
	}
}

var example = regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```")

func TestDocsExamplesAreValid(t *testing.T) {
	for _, name := range []string{"configuration.md", "workflows.md", "plans.md", "routing.md"} {
		examples := example.FindAllSubmatch(readDoc(t, name), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", name)
		}
		for _, m := range examples {
			var err error
			switch file, data := string(m[1]), m[2]; file {
			case workflows.RepoFile:
				_, problems := workflows.Load(file, data, func(string) ([]byte, error) { return []byte("A prompt."), nil })
				if len(problems) > 0 {
					t.Errorf("%s:\n%s", name, problems)
				}
			case "drover.yaml":
				home := config.Home(t.TempDir())
				if err = os.WriteFile(home.ConfigFile(), data, 0o600); err == nil {
					_, err = config.Load(home)
				}
			default:
				_, err = plan.Parse(file, data, workflows.Default().Policies.Plans)
			}
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
