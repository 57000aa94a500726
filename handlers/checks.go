package handlers

import (
	"time"

	"drover/engine"
)

func checkRunChanged(p *payload) []engine.Delivery    { return p.checkChanged(p.CheckRun) }
func checkSuiteChanged(p *payload) []engine.Delivery  { return p.checkChanged(p.CheckSuite) }
func workflowRunChanged(p *payload) []engine.Delivery { return p.checkChanged(p.WorkflowRun) }
func statusChanged(p *payload) []engine.Delivery      { return p.checkChanged(check{HeadSHA: p.SHA}) }

// checkChanged goes by the commit, since a check lists no pull request from a fork.
func (p *payload) checkChanged(c check) []engine.Delivery {
	if p.owns(c) {
		return nil
	}
	return list(p.toTopic(engine.CommitTopic(p.Repository.ID, c.HeadSHA), engine.Hint{About: engine.AboutChecks}))
}

func (p *payload) owns(c check) bool { return c.App.ID != 0 && c.App.ID == p.appID }

// buttonPressed relies on each button's identifier being a command's verb.
func buttonPressed(p *payload) []engine.Delivery {
	return p.press(engine.Verb(p.RequestedAction.Identifier))
}

// rerunPressed is GitHub's own Re-run link, which a failed check always has.
func rerunPressed(p *payload) []engine.Delivery { return p.press(engine.Retry) }

func (p *payload) press(verb engine.Verb) []engine.Delivery {
	if !p.owns(p.CheckRun) || !p.Sender.isPerson() {
		return nil
	}
	command := engine.Command{Verb: verb, By: p.Sender.Login, At: time.Now().UTC()} // the payload has no time
	if len(p.CheckRun.Pulls) == 0 {
		return list(p.toTopic(engine.CommitTopic(p.Repository.ID, p.CheckRun.HeadSHA), command))
	}
	// A task that has ended may no longer listen to its commit.
	var deliveries []engine.Delivery
	for _, pull := range p.CheckRun.Pulls {
		command.Source.Thread = pull.Number
		deliveries = append(deliveries, p.toPull(pull.Number, command))
	}
	return deliveries
}
