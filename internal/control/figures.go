package control

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"drover/engine"
	"drover/store"
)

// The lengths of a report's period.
const (
	DefaultDays = 30
	maxDays     = 3660
)

// Report holds the figures of the tasks that changed in a period.
type Report struct {
	Since   time.Time  `json:"since"`
	Total   Figures    `json:"total"`
	Repos   []Figures  `json:"repos"`
	Roles   []Figures  `json:"roles"`
	Agents  []Figures  `json:"agents"`
	Days    []Day      `json:"days"` // each day of the period in UTC, oldest first
	Routing Comparison `json:"routing"`
}

// Figures sums up a repository's tasks, or a role's or an agent's runs and the tasks that they were for.
type Figures struct {
	Name   string `json:"name"`
	Tasks  int    `json:"tasks"`
	Ended  int    `json:"ended"`
	Merged int    `json:"merged"`
	// FirstPass counts the merged tasks that took one round, and Rounds the
	// rounds of all merged tasks. A round is a run that owed no verdict.
	FirstPass int `json:"first_pass"`
	Rounds    int `json:"rounds"`

	MergeRate     float64 `json:"merge_rate"`      // of the ended tasks
	FirstPassRate float64 `json:"first_pass_rate"` // of the merged tasks
	MeanRounds    float64 `json:"mean_rounds"`     // likewise

	Runs        int     `json:"runs"`
	Usage       Usage   `json:"usage"`
	HostSeconds float64 `json:"host_seconds"` // preparing, verifying and sealing
	// WaitingSeconds is the time in which those tasks had no run.
	WaitingSeconds float64 `json:"waiting_seconds"`
	// Scores counts the runs with each grade, by score.
	Scores map[string]map[Grade]int `json:"scores"`
}

// Day is one day's throughput and spending.
type Day struct {
	Date    string `json:"date"`
	Started int    `json:"started"`
	Merged  int    `json:"merged"`
	Usage   Usage  `json:"usage"`
}

// Comparison sets a routing provider's answers against the rules'.
type Comparison struct {
	Compared   int `json:"compared"` // tasks that have both answers
	SameClass  int `json:"same_class"`
	SameRisk   int `json:"same_risk"`
	SamePerson int `json:"same_needs_person"`
	// Applied counts tasks by whose answer was applied, and Fallbacks by why a provider's was not.
	Applied   map[string]int `json:"applied"`
	Fallbacks map[string]int `json:"fallbacks"`
}

// Report sums up the tasks of a repository, or with "" of all, that changed in
// the last days. Zero days means DefaultDays.
func (c *Control) Report(ctx context.Context, repo string, days int) (Report, error) {
	return c.figures(ctx, repo, days, c.grade)
}

// Activity is Report without the scores, for which evidence must be read from disk.
func (c *Control) Activity(ctx context.Context, repo string, days int) (Report, error) {
	return c.figures(ctx, repo, days, func(engine.RunRecord) map[string]Grade { return nil })
}

func (c *Control) figures(ctx context.Context, repo string, days int, grade func(engine.RunRecord) map[string]Grade) (Report, error) {
	if days = cmp.Or(days, DefaultDays); days < 1 || days > maxDays {
		return Report{}, Errorf(ErrInvalid, "the days must be from 1 to %d", maxDays)
	}
	id, err := c.repoID(ctx, repo)
	if err != nil {
		return Report{}, err
	}
	now := time.Now().UTC()
	r := Report{
		Since:   now.Truncate(day).AddDate(0, 0, 1-days),
		Days:    make([]Day, days),
		Routing: Comparison{Applied: map[string]int{}, Fallbacks: map[string]int{}},
	}
	for i := range r.Days {
		r.Days[i].Date = r.Since.AddDate(0, 0, i).Format(time.DateOnly)
	}
	total, repos, roles, agents := ledger{}, ledger{}, ledger{}, ledger{}
	total.at("total")
	err = c.Store.EachTask(ctx, store.Filter{Repo: id, Since: r.Since}, func(t engine.Task) error {
		grades := convert(t.Runs, grade)
		total.add(t, now, grades, func(engine.RunRecord) string { return "total" }, "total")
		repos.add(t, now, grades, func(engine.RunRecord) string { return t.Repo.Name }, t.Repo.Name)
		roles.add(t, now, grades, func(run engine.RunRecord) string { return run.Role })
		agents.add(t, now, grades, func(run engine.RunRecord) string { return run.Agent })
		r.addDays(t)
		r.Routing.add(t.Route)
		return nil
	})
	r.Total, r.Repos, r.Roles, r.Agents = total.rows()[0], repos.rows(), roles.rows(), agents.rows()
	return r, err
}

// ledger collects figures by name.
type ledger map[string]*Figures

func (l ledger) at(name string) *Figures {
	if l[name] == nil {
		l[name] = &Figures{Name: name, Scores: map[string]map[Grade]int{}}
	}
	return l[name]
}

// add books each run under its name, and the task once under each of those names and of the others given.
func (l ledger) add(t engine.Task, now time.Time, grades []map[string]Grade, nameOf func(engine.RunRecord) string, names ...string) {
	for i, run := range t.Runs {
		name := cmp.Or(nameOf(run), "(command)")
		l.at(name).addRun(run, grades[i])
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		l.at(name).addTask(t, now)
	}
}

func (l ledger) rows() []Figures {
	rows := []Figures{}
	for _, name := range slices.Sorted(maps.Keys(l)) {
		f := *l[name]
		f.MergeRate, f.FirstPassRate, f.MeanRounds = ratio(f.Merged, f.Ended), ratio(f.FirstPass, f.Merged), ratio(f.Rounds, f.Merged)
		rows = append(rows, f)
	}
	return rows
}

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

func (f *Figures) addRun(run engine.RunRecord, grades map[string]Grade) {
	f.Runs++
	f.Usage = f.Usage.plus(run.Usage)
	f.HostSeconds += run.HostTime.Seconds()
	for score, grade := range grades {
		if f.Scores[score] == nil {
			f.Scores[score] = map[Grade]int{}
		}
		f.Scores[score][grade]++
	}
}

func (f *Figures) addTask(t engine.Task, now time.Time) {
	f.Tasks++
	until := now
	if t.Run != nil {
		until = t.Run.Started
	} else if !t.Open() {
		f.Ended++
		until = endedAt(t)
	}
	waiting, rounds := until.Sub(t.Created), 0
	for _, run := range t.Runs {
		waiting -= run.Ended.Sub(run.Started)
		// A run that was cut short by a limit, a lost host or a question is not an attempt.
		if run.Decision == "" && (run.Status == engine.RunFinished || run.Status == engine.RunFailed) {
			rounds++
		}
	}
	f.WaitingSeconds += max(waiting, 0).Seconds()
	if t.Outcome == engine.OutcomeMerged {
		f.Merged++
		f.Rounds += rounds
		if rounds == 1 {
			f.FirstPass++
		}
	}
}

// endedAt is not Updated, which moves while Drover tidies up and watches the base.
func endedAt(t engine.Task) time.Time {
	if len(t.History) == 0 {
		return t.Updated
	}
	return t.History[len(t.History)-1].At
}

func (u Usage) plus(v engine.Usage) Usage {
	return Usage{u.Tokens + v.Tokens, u.Cost + v.Cost, u.Unpriced || v.Unpriced, u.Seconds + v.Time.Seconds()}
}

const day = 24 * time.Hour

func (r *Report) addDays(t engine.Task) {
	on := func(at time.Time) *Day {
		if i := int(at.Sub(r.Since) / day); !at.Before(r.Since) && i < len(r.Days) {
			return &r.Days[i]
		}
		return &Day{}
	}
	on(t.Created).Started++
	if t.Outcome == engine.OutcomeMerged {
		on(endedAt(t)).Merged++
	}
	for _, run := range t.Runs {
		d := on(run.Ended)
		d.Usage = d.Usage.plus(run.Usage)
	}
}

func (c *Comparison) add(route engine.Route) {
	if route.Source != "" {
		c.Applied[route.Source]++
	}
	if route.Reason != "" {
		c.Fallbacks[route.Reason]++
	}
	if route.Rules == nil || route.Provider == nil {
		return
	}
	c.Compared++
	if route.Rules.Class == route.Provider.Class {
		c.SameClass++
	}
	if route.Rules.Risk == route.Provider.Risk {
		c.SameRisk++
	}
	if route.Rules.NeedsPerson == route.Provider.NeedsPerson {
		c.SamePerson++
	}
}
