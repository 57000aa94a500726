package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"drover/engine"
	"drover/internal/notify"
	"drover/internal/rig"
)

func TestAnEscalationReachesTheNotifier(t *testing.T) {
	t.Parallel()
	alerts := make(chan notify.Alert, 8)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var alert notify.Alert
		if json.NewDecoder(r.Body).Decode(&alert) == nil {
			alerts <- alert
		}
	}))
	t.Cleanup(receiver.Close)
	w := start(t, rig.Options{Config: map[string]any{"notify": map[string]any{"url": receiver.URL}}})
	issue := w.label("Rewrite everything", "In a week.")
	w.agent("triager").Verdict("needs_human")
	select {
	case alert := <-alerts:
		if alert.Task != name(issue) || alert.Kind != engine.AlertEscalated || alert.State != "escalated" {
			t.Errorf("got %+v", alert)
		}
	case <-w.ctx.Done():
		t.Fatal("no alert came")
	}
}
