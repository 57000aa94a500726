// Command drover-demo runs the real Drover against a stand-in for GitHub, with a scripted agent.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"drover/internal/agentcmd"
)

func main() {
	runIfAgent()
	var o options
	flag.BoolVar(&o.epic, "epic", false, "split an issue into a plan of sub-issues, rather than fix a bug")
	flag.BoolVar(&o.keep, "keep", false, "keep running afterwards, to play with the dashboard and the CLI")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "drover-demo:", err)
		os.Exit(1)
	}
}

// runIfAgent lets this one program also be the launcher and the agent.
func runIfAgent() {
	agentcmd.RunIfCalled()
	if len(os.Args) > 2 && os.Args[1] == scriptedAgentArg {
		if err := (agent{narrator: os.Args[2]}).work(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

type options struct{ epic, keep bool }

func run(ctx context.Context, out io.Writer, o options) error {
	fmt.Fprint(out, "This is the real Drover, with real git, webhooks and processes.\n"+
		"GitHub is a stand-in on this machine, and the agent is a script: no model is called.\n\n")
	stage, err := newStage(ctx, out)
	defer stage.close()
	if err != nil {
		return err
	}
	play := stage.fixBug
	if o.epic {
		play = stage.runEpic
	}
	if err := play(ctx); err != nil || !o.keep {
		return err
	}
	return stage.linger(ctx)
}
