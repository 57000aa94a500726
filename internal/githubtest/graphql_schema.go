package githubtest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

func unresolved(what string, name any) error {
	return refuse(http.StatusNotFound, "Could not resolve to %s '%v'.", what, name)
}

func (c *call) queryNode() node {
	return node{
		"__typename": "Query",
		"repository": resolver(func(args obj) (any, error) {
			name := args.text("owner") + "/" + args.text("name")
			if r := c.s.names[strings.ToLower(name)]; r != nil && c.token.reaches(r) {
				return c.repoNode(r), nil
			}
			return nil, unresolved("a Repository with the name", name)
		}),
		"node": resolver(func(args obj) (any, error) {
			i, err := c.byNodeID(args.text("id"))
			if err != nil {
				return nil, err
			}
			return c.issueNode(i)
		}),
	}
}

func (c *call) byNodeID(id string) (*Issue, error) {
	_, digits, _ := strings.Cut(id, "_")
	number, _ := strconv.ParseInt(digits, 10, 64) // zero names nothing
	if i := c.s.issues[number]; i != nil && i.exists() && c.token.reaches(i.repo) {
		return i, nil
	}
	return nil, unresolved("a node with the global id of", id)
}

func (c *call) repoNode(r *Repo) node {
	numbered := func(what string, fits func(*Issue) bool) resolver {
		return func(args obj) (any, error) {
			if i := r.issue(args.number("number")); i != nil && i.exists() && fits(i) {
				return c.issueNode(i)
			}
			return nil, unresolved(what+" with the number of", args.text("number"))
		}
	}
	return node{
		"__typename": "Repository", "id": nodeID("R", r.ID), "databaseId": r.ID, "name": r.shortName(), "nameWithOwner": r.name,
		"isArchived": r.archived, "isPrivate": r.settings.Private, "defaultBranchRef": node{"name": r.defaultBranch},
		"issue":              numbered("an Issue", func(i *Issue) bool { return i.pull == nil }),
		"pullRequest":        numbered("a PullRequest", func(i *Issue) bool { return i.pull != nil }),
		"issueOrPullRequest": numbered("an issue or pull request", func(*Issue) bool { return true }),
		"mergeQueue": resolver(func(args obj) (any, error) {
			if r.rules(cmp.Or(args.text("branch"), r.defaultBranch)).Queue {
				return node{"__typename": "MergeQueue", "id": nodeID("MQ", r.ID)}, nil
			}
			return nil, nil
		}),
	}
}

// actorNode names a bot without the suffix that it has in the REST API.
func (s *Server) actorNode(login string) node {
	if login == "" {
		return nil
	}
	return node{"__typename": s.accountType(login), "login": strings.TrimSuffix(login, "[bot]")}
}

func (c *call) issueNode(i *Issue) (node, error) {
	if !c.token.may(map[bool]string{true: "issues", false: "pull_requests"}[i.pull == nil], "read") {
		return nil, errNotAccessible
	}
	s, lastEdit := c.s, cmp.Or(reversed(i.edits)...)
	n := node{
		"__typename": "Issue", "id": nodeID("I", i.ID), "databaseId": i.ID, "number": i.Number, "url": i.webURL(),
		"title": i.state.Title, "body": i.state.Body, "author": s.actorNode(i.state.Author), "locked": i.state.Locked,
		"state": strings.ToUpper(i.stateName()), "stateReason": orNull(strings.ToUpper(i.state.Reason)), "closed": !i.state.Open,
		"createdAt": stamp(i.created), "updatedAt": stamp(i.updated),
		"lastEditedAt": stamp(lastEdit.at), "editor": s.actorNode(lastEdit.by),
		"repository": lazy(func() node { return c.repoNode(i.repo) }),
		"labels": connection(func(obj) []node {
			return each(i.state.Labels, func(name string) node { return node{"name": name} })
		}),
		// Newest first, and the oldest is the original text.
		"userContentEdits": connection(func(obj) []node {
			return each(reversed(i.edits), func(e edit) node {
				return node{"editedAt": stamp(e.at), "createdAt": stamp(e.at), "editor": s.actorNode(e.by), "diff": e.body, "deletedAt": nil}
			})
		}),
		"timelineItems": connection(func(args obj) []node { return s.timelineNodes(i, args) }),
	}
	if p := i.pull; p != nil {
		maps.Copy(n, node{
			"__typename": "PullRequest", "id": nodeID("PR", i.ID), "databaseId": p.id, "isDraft": p.draft, "merged": p.merged(),
			"headRefOid": p.head, "headRefName": p.branch, "baseRefName": p.base,
			"isInMergeQueue": p.queued != nil, "isMergeQueueEnabled": p.repo.rules(p.base).Queue, "mergeQueueEntry": p.entryNode(),
		})
		if p.merged() {
			n["state"] = "MERGED"
		}
	}
	return n, nil
}

// timelineTypes has the GraphQL type and the enum value of each kind of event.
var timelineTypes = map[string][2]string{
	"labeled":   {"LabeledEvent", "LABELED_EVENT"},
	"unlabeled": {"UnlabeledEvent", "UNLABELED_EVENT"},
	"renamed":   {"RenamedTitleEvent", "RENAMED_TITLE_EVENT"},
	"closed":    {"ClosedEvent", "CLOSED_EVENT"},
	"reopened":  {"ReopenedEvent", "REOPENED_EVENT"},
}

func (s *Server) timelineNodes(i *Issue, args obj) []node {
	wanted := strings.Fields(strings.Trim(args.text("itemTypes"), "[]"))
	since, _ := time.Parse(time.RFC3339, args.text("since")) // zero if absent
	events := filter(i.events, func(e event) bool {
		types, known := timelineTypes[e.kind]
		return known && !e.at.Before(since) && (len(wanted) == 0 || slices.Contains(wanted, types[1]))
	})
	return each(events, func(e event) node {
		n := node{"__typename": timelineTypes[e.kind][0], "id": nodeID("E", e.id), "createdAt": stamp(e.at), "actor": s.actorNode(e.by)}
		if label, ok := e.details["label"].(obj); ok {
			n["label"] = node(label)
		}
		if rename, ok := e.details["rename"].(obj); ok {
			n["previousTitle"], n["currentTitle"] = rename["from"], rename["to"]
		}
		return n
	})
}

func (p *Pull) entryNode() node {
	if p.queued == nil {
		return nil
	}
	state := "QUEUED"
	if p.queued.commit != "" {
		state = "AWAITING_CHECKS"
	}
	return node{"__typename": "MergeQueueEntry", "id": nodeID("MQE", p.ID), "state": state, "position": slices.Index(p.repo.queue, p) + 1}
}

func (c *call) mutationNode() node {
	// mutation changes the pull request that a field of its input names.
	mutation := func(idField string, change func(p *Pull, args obj) (node, error)) resolver {
		return func(args obj) (any, error) {
			i, err := c.byNodeID(args.text(idField))
			switch {
			case err != nil:
				return nil, err
			case i.pull == nil:
				return nil, unresolved("a PullRequest with the global id of", args.text(idField))
			case !c.token.may("contents", "write") || !c.token.may("pull_requests", "write") || i.repo.archived:
				return nil, errNotAccessible
			}
			payload, err := change(i.pull, args)
			if err == nil {
				payload["clientMutationId"] = orNull(args.text("clientMutationId"))
			}
			return payload, err
		}
	}
	return node{
		"__typename": "Mutation",
		"enqueuePullRequest": mutation("pullRequestId", func(p *Pull, args obj) (node, error) {
			err := p.enqueue(mergeRequest{SHA: args.text("expectedHeadOid"), by: c.actor(), token: c.token})
			return node{"mergeQueueEntry": p.entryNode()}, err
		}),
		"dequeuePullRequest": mutation("id", func(p *Pull, _ obj) (node, error) {
			entry := p.entryNode()
			if entry == nil {
				return nil, fmt.Errorf("pull request #%d is not in the merge queue", p.Number)
			}
			p.dequeue(c.actor(), "MANUAL")
			return node{"mergeQueueEntry": entry}, nil
		}),
		"revertPullRequest": mutation("pullRequestId", func(p *Pull, args obj) (node, error) {
			revert, err := p.revert(c.actor(), c.token, args.text("title"), args.text("body"))
			if err != nil {
				return nil, err
			}
			return node{"pullRequest": must(c.issueNode(p.Issue)), "revertPullRequest": must(c.issueNode(revert.Issue))}, nil
		}),
	}
}
