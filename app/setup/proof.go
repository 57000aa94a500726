package setup

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"drover/app/doctor"
	"drover/engine"
	"drover/internal/agentcli"
	"drover/internal/config"
	"drover/internal/github"
	"drover/internal/registration"
)

const (
	installPoll = time.Second
	// maxLabelled keeps an installation on a whole organization from putting a label everywhere.
	maxLabelled = 20
	reachGitHub = "see that this machine can reach GitHub and that its clock is right, and try again"
)

// progress is what the page shows of an attempt.
type progress struct {
	Steps      []step
	Busy, Done bool
	// Failed is the part of the choices that the failed step offers to change.
	Failed part
	// InstallURL is set while the App is installed nowhere.
	InstallURL string
	Repos      []engine.Repo
}

type part string

const (
	noPart      part = "none"
	machinePart part = "machine"
	eventsPart  part = "events"
)

type step struct {
	Title   string
	Running bool
	doctor.Finding

	part part
	run  func(context.Context) doctor.Finding
}

// attempt is one try at proving a draft.
type attempt struct {
	*wizard
	chosen draft
	cfg    config.Config
	app    *github.App
	repos  []engine.Repo
}

// prove runs the steps in turn, the one that costs money last, up to the first that fails.
func (w *wizard) prove(ctx context.Context, login bool) bool {
	a := &attempt{wizard: w, chosen: w.current()}
	agent := step{Title: "Find the agent and its login", part: machinePart, run: a.agent}
	if login {
		agent.Title, agent.Detail, agent.run = "Sign the agent in", "Continue in the terminal.", a.login
	}
	steps := []step{
		{Title: "Install the App", part: noPart, run: a.install},
		{Title: "Create the label", part: noPart, run: a.label},
		{Title: "Receive an event", part: eventsPart, run: a.roundTrip},
		{Title: "Start the sandbox", part: machinePart, run: func(ctx context.Context) doctor.Finding { return doctor.Sandbox(ctx, a.cfg) }},
		agent,
		{Title: "Run the agent once", part: machinePart, run: func(ctx context.Context) doctor.Finding { return doctor.Prove(ctx, a.cfg) }},
	}
	for i := range steps {
		s := &steps[i]
		s.Running = true
		w.show(func(p *progress) { p.Steps = slices.Clone(steps) })
		if s.Finding, s.Running = s.run(ctx), false; ctx.Err() != nil {
			return false
		}
		doctor.Report{s.Finding}.Print(w.Out)
		if s.Status == doctor.Failure {
			w.show(func(p *progress) { p.Steps, p.Busy, p.Failed = steps, false, s.part })
			return false
		}
	}
	w.show(func(p *progress) { p.Steps, p.Repos = steps, a.repos })
	return true
}

func (a *attempt) signIn(ctx context.Context) (self github.Identity, err error) {
	if a.cfg, err = a.chosen.config(a.Home); err != nil {
		return self, err
	}
	key, err := a.cfg.PrivateKey()
	if err != nil {
		return self, err
	}
	if a.app, err = github.New(github.Options{AppID: a.cfg.GitHub.AppID, Key: key, APIURL: a.cfg.GitHub.APIURL}); err != nil {
		return self, err
	}
	return a.app.Identity(ctx)
}

// install asks again and again, since an owner may approve the installation from another browser.
func (a *attempt) install(ctx context.Context) doctor.Finding {
	const subject = "installation"
	self, err := a.signIn(ctx)
	if err != nil {
		return doctor.Fail(subject, err.Error(), reachGitHub+"; if the App was deleted, remove "+a.Home.Path(draftFile)+" and start again")
	}
	defer a.show(func(p *progress) { p.InstallURL = "" })
	for {
		if a.repos, err = registration.Repos(ctx, a.app, a.cfg.Serves); err != nil {
			return doctor.Fail(subject, err.Error(), reachGitHub)
		}
		if n := len(a.repos); n == 1 {
			return doctor.Pass(subject, "%s is on %s", self.Name, a.repos[0].Name)
		} else if n > 1 {
			return doctor.Pass(subject, "%s is on %d repositories", self.Name, n)
		}
		a.show(func(p *progress) { p.InstallURL = registration.InstallURL(self) })
		select {
		case <-time.After(installPoll):
		case <-ctx.Done():
		}
	}
}

func (a *attempt) label(ctx context.Context) doctor.Finding {
	const subject = "label"
	name := a.cfg.Label
	if len(a.repos) > maxLabelled {
		return doctor.Warn(subject, fmt.Sprintf("not created in all %d repositories", len(a.repos)), "create "+name+" in those where you want Drover")
	}
	for _, address := range a.repos {
		repo := a.app.Repo(address)
		err := repo.Post(ctx, repo.Path("/labels"), github.Object{"name": name, "color": "1f883d", "description": "Drover's agents work on this issue"}, nil)
		if err != nil && !github.Refused(err, http.StatusUnprocessableEntity) { // which says that it exists
			return doctor.Warn(subject, err.Error(), "create "+name+" under Issues, Labels")
		}
	}
	return doctor.Pass(subject, "%s starts a task", name)
}

func (a *attempt) agent(context.Context) doctor.Finding {
	return doctor.Agent(a.cfg, a.cfg.DefaultAgent)
}

func (a *attempt) login(ctx context.Context) doctor.Finding {
	name := a.cfg.DefaultAgent
	ended := make(chan error, 1)
	go func() { // reading a terminal does not end with ctx
		ended <- agentcli.Find(name, a.cfg.Agents[name].Command).Login(ctx, a.Home.Login(name),
			agentcli.Terminal{In: a.In, Out: a.Out, Environ: os.Environ()})
	}()
	select {
	case err := <-ended:
		if err != nil {
			return doctor.Fail("agent "+name, err.Error(), "sign in again")
		}
	case <-ctx.Done():
	}
	return a.agent(ctx)
}
