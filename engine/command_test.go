package engine

import (
	"slices"
	"testing"
)

func TestAcceptIsOfferedOnlyWhereItIsAwaited(t *testing.T) {
	for wait, offered := range map[Wait]bool{{}: false, {Who: "A writer can merge it"}: false, {Accept: true}: true} {
		task := Task{Phase: PhaseWaiting, PR: PR{Number: 2}, Waits: []Wait{wait}}
		if got := slices.Contains(task.Commands(), Accept); got != offered {
			t.Errorf("waiting for %+v: accept is offered: %v", wait, got)
		}
		if why := task.refuses(Accept); why != "" {
			t.Errorf("waiting for %+v: an early accept is refused: %s", wait, why)
		}
	}
}
