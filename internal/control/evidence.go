package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"drover/engine"
	"drover/internal/evidence"
	"drover/internal/text"
	"drover/store"
)

// EvidenceFiles lists the files that a sealed run may have.
var EvidenceFiles = []string{evidence.Task, evidence.Contract, evidence.Diff, evidence.Receipts, evidence.Verdict, evidence.Transcript}

// maxContent bounds a diff or a file in a result. Evidence is whole on disk.
const maxContent = 1 << 20

// Evidence is what a run left, as it was sealed.
type Evidence struct {
	Run
	// Problem says why the evidence cannot be read. The rest then comes from the journal.
	Problem     string           `json:"problem,omitzero"`
	Scores      map[string]Grade `json:"scores"`
	Commands    []Command        `json:"commands,omitzero"`
	Criteria    []Criterion      `json:"criteria,omitzero"`
	Limitations []string         `json:"limitations,omitzero"`
	Findings    []Finding        `json:"findings,omitzero"`
	Files       []string         `json:"files"`            // those that can be asked for
	Content     string           `json:"content,omitzero"` // of the one that was
}

// Command is a verify command that the host ran.
type Command struct {
	Command string  `json:"command"`
	Passed  bool    `json:"passed"`
	Seconds float64 `json:"seconds"`
	Reused  bool    `json:"reused,omitzero"`
}

// Criterion is something that must be true of the work.
type Criterion struct {
	Text     string `json:"text"`
	Met      bool   `json:"met"`
	Derived  bool   `json:"derived"` // from a command, not from the agent's judgment
	Evidence string `json:"evidence,omitzero"`
}

// Finding is a reviewer's remark on a line.
type Finding struct {
	Path    string `json:"path"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func (c *Control) archive() evidence.Archive { return evidence.Archive(c.Home.Evidence()) }

// Evidence returns a run's evidence, or with "" that of the last to end. If file
// is one of EvidenceFiles, its content is included.
func (c *Control) Evidence(ctx context.Context, ref Ref, run, file string) (Evidence, error) {
	if file != "" && !slices.Contains(EvidenceFiles, file) {
		return Evidence{}, Errorf(ErrInvalid, "%q is not one of the files: %s", file, strings.Join(EvidenceFiles, ", "))
	}
	task, err := c.task(ctx, ref)
	if err != nil {
		return Evidence{}, err
	}
	if run == "" && len(task.Runs) > 0 {
		run = task.Runs[len(task.Runs)-1].Run
	}
	r, ok := task.Record(run)
	if !ok {
		return Evidence{}, Errorf(ErrNotFound, "%s has no run %s that has ended", task.Name(), cmp.Or(run, "yet"))
	}
	e := Evidence{
		Run: runOf(r), Scores: c.grade(r), Limitations: r.Proof.Limitations, Files: EvidenceFiles,
		Commands: convert(r.Proof.Commands, func(c engine.CommandResult) Command { return Command{c.Command, c.Passed, c.Took.Seconds(), c.Reused} }),
		Criteria: convert(r.Proof.Criteria, func(c engine.CriterionResult) Criterion { return Criterion(c) }),
		Findings: convert(r.Findings, func(f engine.Finding) Finding { return Finding(f) }),
	}
	content, err := c.archive().Read(r.Run, r.Seal, cmp.Or(file, evidence.Verdict))
	switch {
	case err != nil:
		e.Problem = err.Error()
	case file == evidence.Transcript:
		e.Content = text.Tail(string(content), maxContent)
	case file != "":
		e.Content = text.Cut(string(content), maxContent)
	}
	return e, nil
}

func (c *Control) transcript(r engine.RunRecord) string {
	content, err := c.archive().Read(r.Run, r.Seal, evidence.Transcript)
	if err != nil {
		return "(" + err.Error() + ")"
	}
	return string(content)
}

// Grade is the result of one score.
type Grade string

// The grades. Evidence that is absent, expired or altered never passes.
const (
	Pass    Grade = "pass"
	Fail    Grade = "fail"
	Missing Grade = "missing"
)

// The scores.
const (
	ScoreCompletion = "completion" // the host accepted the run's finish
	ScoreCommands   = "commands"   // the verify commands passed on its commit
	ScoreCriteria   = "criteria"   // every criterion was met
)

// grade scores a run from its sealed files. The journal says only which scores apply.
func (c *Control) grade(r engine.RunRecord) map[string]Grade {
	var sealed engine.RunResult
	verdict, err := c.archive().Read(r.Run, r.Seal, evidence.Verdict)
	intact := err == nil && json.Unmarshal(verdict, &sealed) == nil
	grades := map[string]Grade{}
	judge := func(score string, known, failed bool) {
		switch {
		case !intact || !known:
			grades[score] = Missing
		case failed:
			grades[score] = Fail
		default:
			grades[score] = Pass
		}
	}
	if r.Status == engine.RunFinished || r.Status == engine.RunFailed {
		judge(ScoreCompletion, true, sealed.Status != engine.RunFinished)
	}
	if r.Status == engine.RunFinished && r.Commit != "" {
		receipts, err := c.archive().Read(r.Run, r.Seal, evidence.Receipts)
		judge(ScoreCommands, err == nil && len(receipts) > 0 && len(sealed.Proof.Commands) > 0,
			slices.ContainsFunc(sealed.Proof.Commands, func(c engine.CommandResult) bool { return !c.Passed }))
	}
	if len(r.Proof.Criteria) > 0 {
		judge(ScoreCriteria, len(sealed.Proof.Criteria) > 0,
			slices.ContainsFunc(sealed.Proof.Criteria, func(c engine.CriterionResult) bool { return !c.Met }))
	}
	return grades
}

// Verify checks a task's journal and sealed evidence. It needs only the home's files.
func (c *Control) Verify(ctx context.Context, ref Ref) (evidence.Audit, error) {
	key, err := c.key(ctx, ref)
	if err != nil {
		return evidence.Audit{}, err
	}
	audit, err := c.archive().Verify(ctx, c.Store, key)
	if errors.Is(err, store.ErrNotFound) {
		err = noTask(ref)
	}
	return audit, err
}

// Diff is a task's change to its base.
type Diff struct {
	Base  string `json:"base"`
	Head  string `json:"head"`
	Patch string `json:"patch"`
	More  bool   `json:"more,omitzero"` // the patch was cut short
}

// Diff returns a task's whole change as its last run left it, pushed or not.
// It is empty until a run has ended.
func (c *Control) Diff(ctx context.Context, ref Ref) (Diff, error) {
	task, err := c.task(ctx, ref)
	if err != nil {
		return Diff{}, err
	}
	for _, r := range slices.Backward(task.Runs) {
		contract, err := c.contract(ctx, r.Run)
		if errors.Is(err, store.ErrNotFound) { // it was stopped before its launch
			continue
		} else if err != nil {
			return Diff{}, err
		}
		m, err := c.Mirrors.Open(ctx, task.Repo)
		if err != nil {
			return Diff{}, err
		}
		d := Diff{Base: contract.BaseCommit, Head: cmp.Or(r.Commit, contract.Start)}
		d.Patch, d.More, err = m.Proposed(ctx, d.Base, d.Head, maxContent)
		return d, err
	}
	return Diff{}, nil
}
