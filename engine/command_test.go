package engine

import (
	"slices"
	"testing"
)

func TestAcceptIsOfferedOnlyWhereItIsAwaited(t *testing.T) {
	for who, offered := range map[string]bool{"": false, "A writer can merge it": false, acceptOrReject: true} {
		task := Task{Phase: PhaseWaiting, PR: PR{Number: 2}, Waits: []Wait{{Who: who}}}
		if got := slices.Contains(task.Commands(), Accept); got != offered {
			t.Errorf("waiting for %q: accept is offered: %v", who, got)
		}
		if why := task.refuses(Accept); why != "" {
			t.Errorf("waiting for %q: an early accept is refused: %s", who, why)
		}
	}
}
