package main

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	runIfAgent()
	os.Exit(m.Run())
}

func TestDemo(t *testing.T) {
	for name, c := range map[string]struct {
		options
		inOrder []string
	}{
		"bug":  {options{}, []string{"stand-in", "verify failed", "gave '63', want 630", "request_changes", "adds the test", "Merged", "${hours#0}"}},
		"epic": {options{epic: true}, []string{"/drover accept", "Drover #5", "mermaid"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			var out strings.Builder
			if err := run(ctx, &out, c.options); err != nil {
				t.Fatalf("%v\n%s", err, &out)
			}
			rest := out.String()
			for _, want := range c.inOrder {
				var found bool
				if _, rest, found = strings.Cut(rest, want); !found {
					t.Fatalf("%q is missing, or out of order:\n%s", want, &out)
				}
			}
		})
	}
}
