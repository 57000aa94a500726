package agentcli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// defaultTools are what an agent may use when its role lists none.
var defaultTools = []string{"Bash", "Edit", "Write"}

var toolSyntax = regexp.MustCompile(`^([A-Za-z0-9_-]+)(?:\((.+)\))?$`)

// permits is a list of allowed tools in the terms that all agents share. Reading
// is always allowed.
type permits struct {
	edit, fetch, search bool
	shell               bool      // any command
	commands            []command // or just these
}

// command is an allowed shell command, or with prefix set, its first words.
type command struct {
	text   string
	prefix bool
}

// tools returns the launch's allowed tools and the rule for its finish command.
func (l Launch) tools() []string {
	tools := l.AllowedTools
	if len(tools) == 0 {
		tools = defaultTools
	}
	// The agent may name Drover by its path or by the variable that holds it.
	program, args, _ := strings.Cut(l.Finish, " agent ")
	tools = slices.Clone(tools)
	for _, name := range []string{program, "$DROVER_BIN", `"$DROVER_BIN"`} {
		tools = append(tools, fmt.Sprintf("Bash(%s agent %s:*)", name, args))
	}
	return tools
}

// permits translates the launch's tools. Names that only Claude Code knows
// allow nothing, and a rule that cannot be kept as narrow is refused.
func (l Launch) permits() (permits, error) {
	var p permits
	for _, tool := range l.tools() {
		match := toolSyntax.FindStringSubmatch(tool)
		if match == nil {
			return p, fmt.Errorf("allowed tool %q is not of the form Name or Name(rule)", tool)
		}
		name, rule := match[1], match[2]
		text := strings.TrimSuffix(strings.TrimSuffix(rule, ":*"), " *")
		switch {
		case name == "Bash" && (rule == "" || rule == "*"):
			p.shell = true
		case name == "Bash" && !strings.ContainsAny(text, "*?"):
			p.commands = append(p.commands, command{text, text != rule})
		case rule != "":
			return p, fmt.Errorf("only claude can apply the allowed tool %s", tool)
		case name == "Edit", name == "Write", name == "MultiEdit":
			p.edit = true
		case name == "WebFetch":
			p.fetch = true
		case name == "WebSearch":
			p.search = true
		}
	}
	return p, nil
}

// choose returns yes or no, which are an agent's words for a permission.
func choose(allowed bool, yes, no string) string {
	if allowed {
		return yes
	}
	return no
}
