package temporal

import (
	"context"
	"sync"
	"sync/atomic"

	sdk "go.temporal.io/sdk/worker"
)

// gate is the slot supplier of a pool's poller: it asks for one run at a time,
// and only while the worker has room. The SDK's own would not do, since the
// worker's slots are shared by several queues and its runs outlive activities.
type gate struct {
	room func(context.Context) error
	turn chan struct{}          // held from a poll until its offer is taken or declined
	pass atomic.Pointer[func()] // ends the current turn, once
}

func (g *gate) tuner() (sdk.WorkerTuner, error) {
	unused, err := sdk.NewFixedSizeSlotSupplier(2)
	if err != nil {
		return nil, err
	}
	return sdk.NewCompositeTuner(sdk.CompositeTunerOptions{
		ActivitySlotSupplier: g,
		WorkflowSlotSupplier: unused, LocalActivitySlotSupplier: unused, NexusSlotSupplier: unused, SessionActivitySlotSupplier: unused,
	})
}

func (g *gate) admitted() { (*g.pass.Load())() }

func (g *gate) ReserveSlot(ctx context.Context, _ sdk.SlotReservationInfo) (*sdk.SlotPermit, error) {
	select {
	case g.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	pass := sync.OnceFunc(func() { <-g.turn })
	if err := g.room(ctx); err != nil {
		pass()
		return nil, err
	}
	g.pass.Store(&pass)
	return &sdk.SlotPermit{UserData: pass}, nil
}

func (*gate) ReleaseSlot(info sdk.SlotReleaseInfo)                   { info.Permit().UserData.(func())() }
func (*gate) TryReserveSlot(sdk.SlotReservationInfo) *sdk.SlotPermit { return nil }
func (*gate) MarkSlotUsed(sdk.SlotMarkUsedInfo)                      {}
func (*gate) MaxSlots() int                                          { return 0 }
