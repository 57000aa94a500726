package main

import (
	"fmt"
	"math"
	"time"

	"drover/internal/githubtest"
	"drover/internal/rig"
)

// journey holds the times of tasks that went from label to merge.
type journey struct {
	launch, handOver, finish, merge, whole samples
	callsBefore                            int // those made before the last task began
}

func (b *bench) latency() error {
	for _, size := range []struct {
		name        string
		files, text int
	}{{"small", 30, 300}, {"large", b.scaled(2000), 50_000}} {
		dir, err := b.repository(size.files)
		if err != nil {
			return err
		}
		err = b.withScene(rig.Options{Repo: githubtest.RepoOptions{From: dir}}, func(s scene) error {
			if _, err := s.journeys(1, size.text); err != nil { // warms the mirror and the token
				return err
			}
			fast, err := s.journeys(b.rounds, size.text)
			if err != nil {
				return err
			}
			fmt.Printf(" %s: %d files, an issue and a change of %d bytes\n", size.name, size.files, size.text)
			row("Label to agent launched", "%s", fast.launch)
			row("Finish to next agent launched, push and PR included", "%s", fast.handOver)
			row("CI green to merge call", "%s", fast.merge)
			row("Label to merged, less the agents' and CI's own time", "%s", fast.whole)
			row("drover agent finish, with nothing to verify", "%s", fast.finish)
			if size.name != "small" {
				return nil
			}
			time.Sleep(5 * time.Second) // for what follows a merge
			calls, writes := s.GitHub.Calls()[fast.callsBefore:], 0
			for _, call := range calls {
				if call.Writes() {
					writes++
				}
			}
			row("GitHub calls for a merged task; of them, writes", "%d; %d", len(calls), writes)
			return s.callsInSeries(fast, size.text)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// callsInSeries finds how many calls each step waits for, by how much slower GitHub makes it.
func (s scene) callsInSeries(fast journey, text int) error {
	const added = 150 * time.Millisecond
	defer s.GitHub.Inject(githubtest.Fault{Latency: added})()
	slow, err := s.journeys(max(3, s.rounds/3), text)
	if err != nil {
		return err
	}
	inSeries := func(slow, fast samples) float64 {
		return math.Ceil(float64(slow.median()-fast.median())/float64(added) - 0.2) // less noise
	}
	row("Those first three with 150 ms added to every GitHub call", "%s; %s; %s", slow.launch, slow.handOver, slow.merge)
	row("  which is, in calls in series", "%.0f; %.0f; %.0f",
		inSeries(slow.launch, fast.launch), inSeries(slow.handOver, fast.handOver), inSeries(slow.merge, fast.merge))
	return nil
}

func (s scene) journeys(n, text int) (j journey, err error) {
	for range n {
		if err := s.travel(&j, text); err != nil {
			return j, err
		}
	}
	return j, nil
}

// travel takes one issue from label to merge. Each agent first lets Drover come
// to rest, as one that works for minutes does.
func (s scene) travel(j *journey, text int) error {
	issue := s.Repo.OpenIssue("reporter", "Change something", s.words(text))
	j.callsBefore = len(s.GitHub.Calls())
	labelled := time.Now()
	issue.Label(rig.Writer, rig.Label)

	var waited time.Duration
	next := func(since time.Time, state string) (*rig.Agent, error) {
		agent, err := s.NextAgent(s.ctx)
		if err != nil {
			return nil, err
		}
		waited += agent.Launched.Sub(since)
		return agent, s.shows(issue, "`"+state+"`")
	}
	triager, err := next(labelled, "triage")
	if err != nil {
		return err
	}
	triaged := time.Now()
	triager.Verdict("accept")
	implementer, err := next(triaged, "implement")
	if err != nil {
		return err
	}
	implementer.Write(fmt.Sprint("change-", issue.Number), s.words(text))
	implemented := time.Now()
	implementer.Finish("--title", "Change something", "--summary", "It is changed.")
	j.finish.add(time.Since(implemented))
	reviewer, err := next(implemented, "review")
	if err != nil {
		return err
	}
	reviewer.Verdict("approve") // CI takes longer, so what follows keeps nobody waiting
	if err := s.shows(issue, "have not reported"); err != nil {
		return err
	}
	head, green := s.pull(issue).Head(), time.Now()
	s.Repo.Check(head, "test", "success")
	if err := s.shows(issue, "Merged"); err != nil {
		return err
	}
	merges := s.GitHub.Calls("PUT */merge")
	merge := merges[len(merges)-1]

	j.launch.add(triager.Launched.Sub(labelled))
	j.handOver.add(reviewer.Launched.Sub(implemented))
	j.merge.add(merge.Start.Sub(green))
	j.whole.add(waited + merge.End.Sub(green))
	return nil
}

func (b *bench) cancel() error {
	return b.withScene(rig.Options{}, func(s scene) error {
		var took samples
		for range b.rounds {
			issue := s.Repo.OpenIssue(rig.Writer, "Change something", b.words(300), rig.Label)
			agent, err := s.NextAgent(b.ctx)
			if err != nil {
				return err
			}
			asked := time.Now()
			issue.Comment(rig.Writer, b.words(100)+"\n\n/drover cancel")
			select {
			case <-agent.Gone():
				took.add(time.Since(asked))
			case <-b.ctx.Done():
				return b.ctx.Err()
			}
		}
		row("Cancel comment to agent stopped", "%s", took)
		return nil
	})
}

func (b *bench) burst() error {
	return b.withScene(rig.Options{Agent: rig.Oblige}, func(s scene) error {
		for _, events := range []int{200, 2000} {
			pulls, err := s.waitingTasks(1)
			if err != nil {
				return err
			}
			head := pulls[0].Head()
			reads := func() int { return len(s.GitHub.Calls("GET */commits/" + head + "/status")) }
			before, merges := reads(), len(s.GitHub.Merges())
			for i := range events - 1 {
				s.Repo.Check(head, fmt.Sprint("shard ", i%50), "success")
			}
			s.Repo.Check(head, "test", "success")
			if err := s.GitHub.Wait(b.ctx, func() bool { return len(s.GitHub.Merges()) > merges }); err != nil {
				return err
			}
			row(fmt.Sprintf("Reads of the gate for a burst of %d check events", events), "%d", reads()-before)
		}
		return nil
	})
}
