package engine_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"drover/internal/simulate"
	"drover/workflows"
)

var update = flag.Bool("update", false, "rewrite the scenarios' expected output")

// A file in testdata holds a workflow and then scenarios, each under a line "== title".
// A scenario goes on from the one titled "start", if there is one.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) { playFile(t, file) })
	}
}

func playFile(t *testing.T, file string) {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	parts := strings.Split(string(data), "\n== ")
	wf, problems := workflows.Load(file, []byte(parts[0]), func(string) ([]byte, error) { return []byte("A prompt."), nil })
	if wf == nil {
		t.Fatal(problems.Err())
	}
	var start string
	for i, part := range parts[1:] {
		title, scenario, _ := strings.Cut(part, "\n")
		played, err := simulate.Play(wf, start+scenario)
		if err != nil {
			t.Fatalf("%s: %v\n%s", title, err, played)
		}
		played = strings.TrimPrefix(played, start)
		if title == "start" {
			start = played
		}
		parts[i+1] = title + "\n" + played
		if diff := cmp.Diff(scenario, played); diff != "" && !*update {
			t.Errorf("%s (-want +got):\n%s", title, diff)
		}
	}
	if *update {
		if err := os.WriteFile(file, []byte(strings.Join(parts, "\n== ")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
