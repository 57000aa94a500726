package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"drover/engine"
	"drover/internal/report"
)

var update = flag.Bool("update", false, "rewrite generated files")

// TestCommandReference checks the generated parts of the manual against the code.
func TestCommandReference(t *testing.T) {
	const path = "../../docs/commands.md"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, verb := range engine.Verbs() {
		if report.Describe(verb) == "" {
			t.Errorf("the command %s has no description", verb)
		}
	}
	want := string(data)
	for name, content := range map[string]string{"comments": report.CommandTable(), "cli": cliReference(newRoot())} {
		part := regexp.MustCompile(`(?s)<!-- begin ` + name + ` -->.*<!-- end ` + name + ` -->`)
		if !part.MatchString(want) {
			t.Fatalf("%s has no part for %s", path, name)
		}
		want = part.ReplaceAllLiteralString(want, fmt.Sprintf("<!-- begin %s -->\n%s\n<!-- end %[1]s -->", name, strings.TrimSpace(content)))
	}
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if want != string(data) {
		t.Error("docs/commands.md is out of date: go test ./cmd/drover -run TestCommandReference -update")
	}
}

func cliReference(root *cobra.Command) string {
	root.InitDefaultCompletionCmd()
	cell := strings.NewReplacer("|", `\|`, "\n", " ").Replace
	flags := func(set *pflag.FlagSet) (lines []string) {
		set.VisitAll(func(f *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(f)
			name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
			if f.Shorthand != "" {
				name = "-" + f.Shorthand + ", " + name
			}
			if !strings.Contains(" false 0 0s [] ", f.DefValue) {
				usage += " (default: " + f.DefValue + ")"
			}
			if !f.Hidden {
				lines = append(lines, "`"+name+"`: "+usage)
			}
		})
		return lines
	}
	var b strings.Builder
	b.WriteString("| Command | What it does | Flags |\n| --- | --- | --- |\n")
	var walk func(*cobra.Command)
	walk = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if cmd.Hidden {
				continue
			}
			use := strings.TrimSuffix(cmd.UseLine(), " [flags]")
			fmt.Fprintf(&b, "| `%s` | %s | %s |\n", cell(use), cell(cmd.Short), cell(strings.Join(flags(cmd.LocalFlags()), "<br>")))
			if cmd.Name() != "completion" {
				walk(cmd)
			}
		}
	}
	walk(root)
	return b.String() + "\nEvery command takes:\n\n- " + strings.Join(flags(root.PersistentFlags()), "\n- ")
}
