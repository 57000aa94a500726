// Package githubtest is a stateful stand-in for GitHub on a loopback port: the
// REST API, a little GraphQL, git over HTTP, signed webhooks and the pages that
// register and install an App. It is laid out like GitHub Enterprise Server,
// with the API at [Server.APIURL].
//
// Set the scene, and give the program under test the App's credentials:
//
//	gh := githubtest.New(t) // or Start, outside a test
//	repo := gh.CreateRepo("acme/widgets", githubtest.RepoOptions{
//		Files:   githubtest.Files{"README.md": "# Widgets\n"},
//		Writers: []string{"alice"},
//	})
//	app := gh.CreateApp(githubtest.AppOptions{HookURL: url})
//	app.Install("acme")
//
// Act as people and CI. Each action sends the webhooks that GitHub would:
//
//	repo.OnCommit(func(branch, sha string) { repo.Check(sha, "test", "success") })
//	issue := repo.OpenIssue("alice", "It leaks", "Steps: ...", "agent-ready")
//	pull, err := repo.WaitPull(ctx, "agent/issue-1")
//	pull.Review("alice", githubtest.Approve, "")
//	err = gh.Wait(ctx, func() bool { return !issue.State().Open })
//
// Spoil things with [Server.Inject] (API and git) and [App.Intercept]
// (webhooks). Judge by the stand-in's own record: [Server.Calls],
// [Server.Merges], [Repo.Pushes] and [App.Deliveries]. Package contract checks
// the recorded calls against GitHub's OpenAPI description.
//
// People are logins, and need no account. Their actions are not checked against
// their roles, except a merge. A method panics if it is asked for something
// impossible, such as a check on a commit that does not exist.
// All methods are safe for concurrent use, also from callbacks.
//
// Like GitHub, the stand-in says "mergeable": null on the first read after a
// change, reports a commit with no statuses as pending, leaves unused check
// suites queued, and allows 5,000 calls an hour. Unlike GitHub, it has no
// forks, teams or code owners, and it only estimates a diff's line counts.
package githubtest
