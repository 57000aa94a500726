package worker_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"drover/internal/config"
	"drover/internal/worker"
	"drover/internal/workerapi"
)

func TestAWorkerThatTheControllerRefusesLeavesRunsToOthers(t *testing.T) {
	answers := make(chan int, 3)
	controller := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case status := <-answers:
			w.WriteHeader(status)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer controller.Close()
	w, err := worker.Start(t.Context(), worker.Options{
		Home: config.Home(t.TempDir()), Name: "ash", Pools: []string{"default"}, Slots: 1, Log: slog.New(slog.DiscardHandler),
		Controller: &workerapi.Client{URL: controller.URL, HTTP: controller.Client()},
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, taken := w.Take(t.Context(), worker.Offer{Run: "run-1", Pool: "default", Offer: 1}); taken {
		t.Fatal("it took a run that it cannot bind")
	}
	answers <- http.StatusUnauthorized
	answers <- http.StatusBadRequest
	answers <- http.StatusOK
	if err := w.Room(t.Context()); err != nil || len(answers) > 0 {
		t.Errorf("it asked for work before the controller took its token: %v", err)
	}
}
