package modeltest

import "regexp"

// Script decides the next step. Calls may be concurrent.
type Script func(Request) Reply

// Steps is a Script that makes the tool calls in order and then ends the turn.
func Steps(steps ...Reply) Script {
	return func(r Request) Reply {
		if len(r.Results) < len(steps) {
			return steps[len(r.Results)]
		}
		return Reply{Text: "Done."}
	}
}

// Commands is Steps for shell commands.
func Commands(commands ...string) Script {
	steps := make([]Reply, len(commands))
	for i, command := range commands {
		steps[i].Command = command
	}
	return Steps(steps...)
}

var roleOutput = regexp.MustCompile(`role=<([\w-]+)>`)

// ByRole is a Script that has the agent print DROVER_ROLE, and then follows that
// role's script, which does not see this first step.
func ByRole(scripts map[string]Script) Script {
	return func(r Request) Reply {
		if len(r.Results) == 0 {
			return Reply{Command: `printf 'role=<%s>\n' "$DROVER_ROLE"`}
		}
		match := roleOutput.FindStringSubmatch(r.Results[0])
		if match == nil || scripts[match[1]] == nil {
			return Reply{Text: "There is no script for this: " + r.Results[0]}
		}
		r.Results = r.Results[1:]
		return scripts[match[1]](r)
	}
}
