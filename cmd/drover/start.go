package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"drover/engine"
	"drover/internal/control"
	"drover/internal/text"
)

func runCommand(g *globals) *cobra.Command {
	var (
		prompt string
		detach bool
	)
	cmd := &cobra.Command{
		Use:   "run (TASK | OWNER/REPO --prompt FILE)",
		Short: "Start an issue's task and follow it to its end",
		Long: "Label an issue, start its task and show its progress. The exit status is 0 if the task ends merged or " +
			"otherwise done, or is ready in a dry run. Interrupting leaves the task running, and running this again follows it.",
		Args: func(cmd *cobra.Command, args []string) error {
			if prompt != "" {
				return optionalRepo(cmd, args)
			}
			return oneTask(cmd, args)
		},
		RunE: g.remote(func(s session) error {
			request, err := startRequest(s, prompt)
			if err != nil {
				return err
			}
			task, err := s.Enqueue(s.ctx, request)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(s.out, text.Line(task.Name+" "+task.URL)); err != nil || detach {
				return err
			}
			err = followTask(s, task.Ref())
			if _, ended := errors.AsType[exitCode](err); err != nil && !ended {
				return fmt.Errorf("stopped following %s, which `drover run %[1]s` takes up again: %w", task.Name, err)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&prompt, "prompt", "", "first file an issue from this `file` (- for standard input), whose first line is the title")
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the task has started")
	return cmd
}

func startRequest(s session, promptFile string) (control.Request, error) {
	if promptFile == "" {
		return control.Request{Repo: s.task().Repo, Issue: s.task().Issue}, nil
	}
	source := s.cmd.InOrStdin()
	if promptFile != "-" {
		file, err := os.Open(promptFile)
		if err != nil {
			return control.Request{}, err
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, control.MaxText+1))
	prompt := strings.TrimSpace(text.Terminal(string(data)))
	switch {
	case err != nil:
		return control.Request{}, err
	case len(data) > control.MaxText:
		return control.Request{}, fmt.Errorf("%s is over the %d bytes that an issue can hold", promptFile, control.MaxText)
	case !utf8.Valid(data):
		return control.Request{}, fmt.Errorf("%s is not UTF-8 text", promptFile)
	case prompt == "":
		return control.Request{}, fmt.Errorf("%s is empty", promptFile)
	}
	first, body, _ := strings.Cut(prompt, "\n")
	if marks, heading, _ := strings.Cut(first, " "); strings.Trim(marks, "#") == "" {
		first = cmp.Or(heading, first)
	}
	title := text.Cut(first, 200)
	if title != first { // so that the rest of a long first line is not lost
		body = prompt
	}
	return control.Request{Repo: s.optionalArg(), Title: title, Body: strings.TrimSpace(body)}, nil
}

// followTask prints a task's story as it goes on, until the task ends or is ready.
func followTask(s session, ref control.Ref) error {
	var (
		told    int
		updated time.Time
	)
	for err := range s.Changes(s.ctx) {
		if err != nil {
			return err
		}
		task, err := s.Get(s.ctx, ref)
		if err != nil {
			return err
		}
		over := !task.Pending && (task.Phase == engine.PhaseEnded || task.Phase == engine.PhaseReady)
		if over || task.Phase != "" && !task.Updated.Equal(updated) {
			story, err := s.Log(s.ctx, ref, false)
			if err != nil {
				return err
			}
			if err := present(s.cmd, story[min(told, len(story)):], printStory); err != nil {
				return err
			}
			told, updated = len(story), task.Updated
		}
		if over && task.Phase == engine.PhaseEnded && !task.Outcome.Done() {
			return exitFailure
		} else if over {
			break
		}
	}
	return nil
}
