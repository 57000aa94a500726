// Package sim holds two seeded simulations of Drover: one looks for a merge that
// breaks the merge rule, and the other crashes it at every step. It has only tests.
//
// The engine, runner, store, webhook handlers, catch-up, GitHub client, facts,
// effects, mirror, supervisor and evidence are the real ones. GitHub is
// githubtest, the clock is testing/synctest's, the agents' host is a stand-in,
// and the mirror's frequent git commands are answered in process.
//
//	go test ./internal/sim                                    # the quick sets
//	go test ./internal/sim -timeout 0 -run Seeds -seeds 10000
//	go test ./internal/sim -run MergeRule -seed 42 -trace     # one history, step by step
//	go test ./internal/sim -timeout 0 -run EveryStep -all
//	go test ./internal/sim -timeout 0 -run Mutants -mutants
package sim
