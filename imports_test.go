package drover_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// within reports whether a package is one of the roots, or below one.
func within(pkg string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return pkg == root || strings.HasPrefix(pkg, root+"/") })
}

// forbidden says why a package may not import another, or returns "".
func forbidden(pkg, imported string) string {
	pure := pkg == "drover/engine" || pkg == "drover/engine/admission"
	switch {
	case pure && within(imported, "drover") && imported != "drover/engine" && imported != "drover/engine/workflow":
		return "the core depends on nothing but the workflow"
	case (pure || pkg == "drover/engine/workflow") && within(imported, "os", "net", "sync", "context", "database", "log", "math/rand"):
		return "the core does no I/O and starts no goroutine"
	case pkg == "drover/engine/runner" && within(imported, "drover") && !within(imported, "drover/engine"):
		return "the runner declares the interfaces that it needs"
	case pkg == "drover/handlers" && within(imported, "drover/internal/github"):
		return "handlers make no GitHub calls"
	case within(imported, "drover/app") && !within(pkg, "drover/app", "drover/cmd", "drover/bench"):
		return "only programs import the app"
	case within(imported, "go.temporal.io", "drover/internal/temporal") && !within(pkg, "drover/internal/temporal", "drover/cmd/drover-temporal"):
		return "Temporal's SDK would slow every start of drover"
	case strings.HasSuffix(imported, "test") && within(imported, "drover") && within(pkg, "drover/app", "drover/cmd/drover"):
		return "stand-ins stay out of the product"
	}
	return ""
}

func TestImportsPointInward(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	if err != nil || !strings.Contains(string(out), "drover/engine ") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		packages := strings.Fields(line)
		for _, imported := range packages[1:] {
			if why := forbidden(packages[0], imported); why != "" {
				t.Errorf("%s imports %s, but %s", packages[0], imported, why)
			}
		}
	}
}
