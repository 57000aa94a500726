package agentcli

import (
	"fmt"
	"slices"
	"strings"
)

// CheckFlags reports whether a workflow may pass flags to an agent. Each must
// be in the host's allowed list, where nil means just --model, and takes at most
// one value. Flags that switch off an agent's permission checks never pass.
func CheckFlags(flags, allowed []string) error {
	if allowed == nil {
		allowed = []string{"--model"}
	}
	valueMayFollow := false
	for _, arg := range flags {
		if skipsPermissions(arg) {
			return fmt.Errorf("%s switches off the agent's permission checks, which Drover never does", arg)
		}
		if !strings.HasPrefix(arg, "-") {
			if !valueMayFollow {
				return fmt.Errorf("%q is neither a flag nor a flag's value", arg)
			}
			valueMayFollow = false
			continue
		}
		name, _, hasValue := strings.Cut(arg, "=")
		if !slices.Contains(allowed, name) {
			return fmt.Errorf("the host does not allow the flag %s (allowed: %q)", name, allowed)
		}
		valueMayFollow = !hasValue
	}
	return nil
}

func skipsPermissions(arg string) bool {
	name, value, _ := strings.Cut(arg, "=")
	modes := []string{"--yolo", "-y", "yolo", "bypassPermissions", "danger-full-access"}
	return strings.HasPrefix(name, "-") && strings.Contains(name, "dangerously") ||
		slices.Contains(modes, name) || slices.Contains(modes, value)
}
