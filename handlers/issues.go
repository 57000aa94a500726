package handlers

import "drover/engine"

var issueHint = engine.Hint{About: engine.AboutIssue}

func issueLabeled(p *payload) []engine.Delivery {
	if p.Label.Name == "" { // to the engine, no name is the label that starts tasks
		return nil
	}
	return list(p.toIssue(p.Issue.Number, engine.Labeled{
		Label: p.Label.Name, By: p.Sender.Login, At: p.Issue.Updated,
		Title: p.Issue.Title, Body: p.Issue.Body,
	}))
}

func issueWithdrawn(p *payload) []engine.Delivery {
	if p.echo { // as when Drover's merge closes the issue
		return list(p.toDependants(p.Issue.Number))
	}
	if p.Action == "unlabeled" && p.Label.Name == "" {
		// The label itself was deleted, and only a look can tell if it was ours.
		return issueReopened(p)
	}
	withdrawn := engine.Unlabeled{Label: p.Label.Name, By: p.Sender.Login, At: p.Issue.Updated}
	return list(p.toIssue(p.Issue.Number, withdrawn), p.toDependants(p.Issue.Number))
}

func issueReopened(p *payload) []engine.Delivery {
	return list(p.toIssue(p.Issue.Number, issueHint), p.toDependants(p.Issue.Number))
}

func (p *payload) toDependants(number int) engine.Delivery {
	return p.toTopic(engine.IssueTopic(engine.Key{RepoID: p.Repository.ID, Issue: number}), issueHint)
}

func childrenChanged(p *payload) []engine.Delivery {
	return list(p.toIssue(p.ParentIssue.Number, issueHint))
}

func parentChanged(p *payload) []engine.Delivery {
	return list(p.toIssue(p.SubIssue.Number, issueHint))
}

func blockersChanged(p *payload) []engine.Delivery {
	return list(p.toIssue(p.BlockedIssue.Number, issueHint))
}

func issueCommented(p *payload) []engine.Delivery {
	source := engine.Source{Thread: p.Issue.Number, Comment: p.Comment.ID}
	if p.Issue.PullRequest != nil {
		return p.commandOnPull(p.Comment, source)
	}
	command, ok := p.Comment.command(source)
	if !ok {
		return nil
	}
	if command.Verb == engine.Pack {
		command.Title, command.Body = p.Issue.Title, p.Issue.Body
	}
	return list(p.toIssue(p.Issue.Number, command))
}

// commentDeleted gives way to a bot, which might delete the next comment too.
func commentDeleted(p *payload) []engine.Delivery {
	if p.Comment.User.Login != p.login || !p.Sender.isPerson() {
		return nil
	}
	return list(p.toIssue(p.Issue.Number, engine.Redraw{Deleted: true}))
}

func issueUnlocked(p *payload) []engine.Delivery {
	return list(p.toIssue(p.Issue.Number, engine.Redraw{}))
}

// commandOnPull gives a comment's command to the pull request's task. If it has
// none, the command goes to its number, where it is answered.
func (p *payload) commandOnPull(c comment, source engine.Source) []engine.Delivery {
	command, ok := c.command(source)
	if !ok {
		return nil
	}
	d := p.toPull(source.Thread, command)
	if command.Verb == engine.Pack { // it would take the pull request for an issue
		return list(d)
	}
	return list(orTo(source.Thread, d))
}

func (c comment) command(source engine.Source) (engine.Command, bool) {
	if !c.User.isPerson() {
		return engine.Command{}, false
	}
	command, ok := ParseCommand(c.Body)
	command.By, command.At, command.Source = c.User.Login, c.Created, source
	return command, ok
}
