package agentcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"drover/internal/checkout"
	"drover/internal/mailbox"
	"drover/internal/run"
)

func finishCommand() *cobra.Command {
	var req run.Request
	cmd := &cobra.Command{
		Use:   "finish",
		Short: "Hand this run's work to Drover, and wait for its answer",
		Long: `Hand this run's work to Drover, and wait for its answer.

The work is the checkout as it is now: there is no need to commit. Exit status 0
means that it was accepted and the run is over. Otherwise do what the message
says and call finish again. If the call is interrupted, repeat it.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			reply, err := finish(cmd.Context(), req)
			if err != nil {
				return err
			}
			switch reply.Answer {
			case run.Accepted:
				_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSpace("Accepted. The run is over: do nothing more.\n"+reply.Text))
				return err
			case run.Steer:
				return fmt.Errorf("not finished. Follow this, then call finish again:\n%s", reply.Text)
			default:
				return fmt.Errorf("not finished. Repair this, then call finish again:\n%s", reply.Text)
			}
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Verdict, "verdict", "", "your `verdict`, if one is due: one of $DROVER_VERDICTS")
	flags.StringVar(&req.Title, "title", "", "the `title` of the change")
	flags.StringVar(&req.Summary, "summary", "", "what you did or found, and why, as `text`")
	flags.StringVar(&req.Ask, "ask", "", "end the run with a `question` that only a person can answer")
	flags.StringVar(&req.Note, "note", "", "a `lesson` about this repository for later runs")
	flags.Func("finding", "a remark on a line, as `PATH:LINE:TEXT` (repeatable)", func(s string) error { return addFinding(&req, s) })
	flags.Func("met", "why criterion N is met, as `N=EVIDENCE` (repeatable)", func(s string) error { return addEvidence(&req, s) })
	flags.StringArrayVar(&req.Limitations, "limitation", nil, "`text` on something that you could not verify (repeatable)")
	flags.Func("plan", "a `file` with a plan that splits the issue", func(s string) error { return addPlan(&req, s) })
	flags.IntSliceVar(&req.Acks, "ack", nil, "the `number` of steering that you have followed (repeatable)")
	return cmd
}

func finish(ctx context.Context, req run.Request) (run.Reply, error) {
	taskFile := os.Getenv("DROVER_TASK_FILE")
	if taskFile == "" {
		return run.Reply{}, errors.New("DROVER_TASK_FILE is not set: finish works only inside a run that Drover launched")
	}
	box := mailbox.Beside(taskFile)
	terms, err := box.Terms()
	if err != nil {
		return run.Reply{}, err
	}
	if err := check(req, terms); err != nil {
		return run.Reply{}, err
	}
	if len(terms.Verdicts) > 0 { // changes are dropped, so they need not travel
		return box.Send(ctx, req, mailbox.Parcel{})
	}
	scratch, err := os.MkdirTemp(box.Requests(), "scratch-")
	if err != nil {
		return run.Reply{}, err
	}
	defer os.RemoveAll(scratch)
	parcel, err := pack(ctx, terms, scratch)
	if err != nil {
		return run.Reply{}, fmt.Errorf("take in the working tree: %w", err)
	}
	return box.Send(ctx, req, parcel)
}

func check(req run.Request, terms mailbox.Terms) error {
	choices := strings.Join(terms.Verdicts, ", ")
	switch {
	case req.Plan != "" && !terms.MayPlan:
		return errors.New("this run cannot split the issue: leave out --plan")
	case req.Verdict == "" && req.Ask == "" && choices != "":
		return fmt.Errorf("this run owes a verdict: give --verdict with one of %s", choices)
	case req.Verdict != "" && choices == "":
		return errors.New("this run gives no verdict: leave out --verdict")
	case req.Verdict != "" && !slices.Contains(terms.Verdicts, req.Verdict):
		return fmt.Errorf("%q is not a verdict here: give --verdict with one of %s", req.Verdict, choices)
	}
	return nil
}

func pack(ctx context.Context, terms mailbox.Terms, scratch string) (mailbox.Parcel, error) {
	bundle, err := os.Create(filepath.Join(scratch, "bundle"))
	if err != nil {
		return mailbox.Parcel{}, err
	}
	tree, err := checkout.Snapshot(ctx, terms.Checkout, terms.Mirror, terms.Start, filepath.Join(scratch, "git"), bundle)
	if err = errors.Join(err, bundle.Close()); err != nil || tree == "" {
		return mailbox.Parcel{}, err
	}
	return mailbox.Parcel{Tree: tree, Bundle: bundle.Name()}, nil
}
