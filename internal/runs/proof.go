package runs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"drover/engine"
	"drover/internal/evidence"
	"drover/internal/run"
	"drover/internal/taskfile"
)

// claims returns the criteria and limitations of a request, or asks for the
// judgments that it lacks. A criterion with a command is met, since no request
// is accepted until every command has passed.
func (s *session) claims(req run.Request) (proof engine.Proof, err error) {
	unverified := map[int]string{}
	for _, limitation := range req.Limitations {
		number, why, _ := strings.Cut(limitation, "=")
		if n, err := strconv.Atoi(number); err == nil && slices.Contains(taskfile.Judged(s.c.Criteria), n) {
			unverified[n] = why
			limitation = s.c.Criteria[n-1].Text + ": " + why
		}
		if strings.TrimSpace(limitation) != "" {
			proof.Limitations = append(proof.Limitations, s.cut(limitation, maxRemark))
		}
	}
	var open []string
	for i, c := range s.c.Criteria {
		result := engine.CriterionResult{Text: s.redact(c.Text)}
		why, limited := unverified[i+1]
		switch met := strings.TrimSpace(req.Evidence[i+1]); {
		case c.Command != "":
			result.Met, result.Derived, result.Evidence = true, true, c.Command
		case limited:
			result.Evidence = s.cut(why, maxRemark)
		case met != "":
			result.Met, result.Evidence = true, s.cut(met, maxRemark)
		default:
			open = append(open, fmt.Sprintf("%d. %s", i+1, c.Text))
		}
		proof.Criteria = append(proof.Criteria, result)
	}
	if len(open) > 0 {
		return proof, repairf("For each of these criteria give --met N=EVIDENCE, or --limitation N=WHY if you cannot verify it.\n%s",
			taskfile.Data(strings.Join(open, "\n")))
	}
	return proof, nil
}

// verify has the host run each command that has not yet passed on the tree.
func (s *session) verify(ctx context.Context, commit, tree string) ([]engine.CommandResult, error) {
	if len(s.c.Verify) == 0 {
		return nil, nil
	}
	sealed := s.sealedReceipts()
	var due []string
	for _, command := range s.c.Verify {
		if _, ok := passOf(s.ledger.Receipts, command, tree); ok {
			continue
		}
		if receipt, ok := passOf(sealed, command, tree); ok {
			s.ledger.Receipts = append(s.ledger.Receipts, receipt)
		} else {
			due = append(due, command)
		}
	}
	if len(due) > 0 {
		if err := s.runCommands(ctx, commit, due); err != nil {
			return nil, err
		}
	}
	var results []engine.CommandResult
	for _, command := range s.c.Verify {
		receipt, ok := passOf(s.ledger.Receipts, command, tree)
		if !ok {
			return nil, fmt.Errorf("the host gave no receipt for %q on tree %s", command, tree)
		}
		results = append(results, engine.CommandResult{Command: command, Passed: true, Took: receipt.Took, Reused: !slices.Contains(due, command)})
	}
	return results, nil
}

// runCommands keeps the host's receipts, and hands the first failure to the agent.
func (s *session) runCommands(ctx context.Context, commit string, commands []string) error {
	receipts, err := s.opts.Host.Verify(ctx, s.c.Contract, commit, commands)
	if err != nil {
		return err
	}
	for i := range receipts {
		receipts[i].Output = s.tail(receipts[i].Output, maxOutput)
	}
	s.ledger.Receipts = append(s.ledger.Receipts, receipts...)
	if err := s.saveLedger(ctx); err != nil {
		return err
	}
	for _, r := range receipts {
		if r.ExitCode != 0 {
			return repairf("`%s` exited with status %d on a clean copy of your tree, without ignored files.\n%s",
				r.Command, r.ExitCode, taskfile.Data(r.Output))
		}
	}
	return nil
}

func passOf(receipts []run.Receipt, command, tree string) (run.Receipt, bool) {
	for _, r := range receipts {
		if r.Command == command && r.Tree == tree && r.ExitCode == 0 {
			return r, true
		}
	}
	return run.Receipt{}, false
}

// sealedReceipts returns the receipts of the task's earlier runs. Those that are
// gone or no longer match their seal prove nothing, and are left out.
func (s *session) sealedReceipts() (all []run.Receipt) {
	for _, r := range s.task.Runs {
		var receipts []run.Receipt
		if data, err := s.opts.Evidence.Read(r.Run, r.Seal, evidence.Receipts); err == nil && json.Unmarshal(data, &receipts) == nil {
			all = append(all, receipts...)
		}
	}
	return all
}
