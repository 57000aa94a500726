package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"drover/engine"
	"drover/internal/report"
	"drover/internal/text"
)

// orderCommand gives a task the command that a /drover comment would.
func orderCommand(g *globals, verb engine.Verb) *cobra.Command {
	argument, count := report.Argument(verb), cobra.ExactArgs(1)
	if strings.HasPrefix(argument, "[") {
		count = cobra.ArbitraryArgs
	} else if argument != "" {
		count = cobra.MinimumNArgs(2)
	}
	return &cobra.Command{
		Use:   strings.TrimSpace(fmt.Sprint(verb, " TASK ", strings.ToUpper(argument))),
		Short: strings.TrimSuffix(report.Describe(verb), "."),
		Args:  taskThen(count),
		RunE: g.remote(func(s session) error {
			task, err := s.Do(s.ctx, s.task(), verb, strings.Join(s.args[1:], " "))
			if err != nil {
				return err
			}
			if task.Pending {
				task.Headline = "The command is stored, and will be handled in its turn"
			}
			_, err = fmt.Fprintf(s.out, "%s: %s\n", task.Name, text.Line(task.Headline))
			return err
		}),
	}
}
