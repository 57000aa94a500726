// Package metrics counts what Drover does, for Prometheus. No label holds a
// repository, an issue or anything else that grows with use.
package metrics

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"drover/engine"
	"drover/internal/control"
	"drover/store"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	registry                  *prometheus.Registry
	steps, tokens, cost       *prometheus.CounterVec
	tasks, runs, hooks, calls *prometheus.HistogramVec
	groups, quota             *prometheus.GaugeVec
}

// New returns metrics that all stand at zero.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(prometheus.WrapRegistererWithPrefix("drover_", registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, least time.Duration, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(least.Seconds(), 2, 14)}, labels)
	}
	gauge("build_info", "Always 1.", "version").WithLabelValues(version).Set(1)
	return &Metrics{
		registry: registry,
		groups:   gauge("tasks", "Tasks in the store.", "group"),
		steps:    counter("steps_total", "Events that changed a task.", "event"),
		tasks:    histogram("task_duration_seconds", "Time from a task's creation to each of its ends.", 30*time.Second, "outcome"),
		runs:     histogram("run_duration_seconds", "Time from a run's start to its end.", time.Second, "agent", "status"),
		tokens:   counter("agent_tokens_total", "Tokens that ended runs reported.", "agent"),
		cost:     counter("agent_cost_dollars_total", "US dollars that ended runs reported.", "agent"),
		hooks:    histogram("webhook_duration_seconds", "Time to store and answer a webhook.", time.Millisecond/2, "code"),
		calls:    histogram("github_call_duration_seconds", "Time until GitHub's API began to answer.", 5*time.Millisecond, "method", "code"),
		quota:    gauge("github_rate_limit_remaining", "Calls left, as of GitHub's last answer to any installation.", "resource"),
	}
}

// Counter counts the tasks in each group.
type Counter interface {
	Count(context.Context, store.Filter) (map[engine.Group]int, error)
}

// Handler serves the metrics. Tasks are counted when it is asked, and cost nothing between.
func (m *Metrics) Handler(tasks Counter) http.Handler {
	expose := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counts, err := tasks.Count(r.Context(), store.Filter{})
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		for i, group := range control.Groups {
			m.groups.WithLabelValues(string(group)).Set(float64(counts[engine.Group(i)]))
		}
		expose.ServeHTTP(w, r)
	})
}

// Stepped counts a step of the engine. It is a runner's hook.
func (m *Metrics) Stepped(before engine.Task, entry engine.Entry) {
	after := &entry.Task
	m.steps.WithLabelValues(engine.Kind(entry.Event)).Inc()
	if after.Phase == engine.PhaseEnded && before.Phase != engine.PhaseEnded {
		m.tasks.WithLabelValues(string(after.Outcome)).Observe(entry.At.Sub(after.Created).Seconds())
	}
	for _, run := range after.Runs[min(len(before.Runs), len(after.Runs)):] {
		m.runs.WithLabelValues(run.Agent, string(run.Status)).Observe(run.Ended.Sub(run.Started).Seconds())
		// Agents report their own usage, and a counter panics if it is made to fall.
		m.tokens.WithLabelValues(run.Agent).Add(float64(max(run.Usage.Tokens, 0)))
		m.cost.WithLabelValues(run.Agent).Add(max(run.Usage.Cost, 0))
	}
}

// Webhooks times the answers of a handler.
func (m *Metrics) Webhooks(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerDuration(m.hooks, next)
}

// GitHub times the calls that a transport carries. One that got no answer has the code "error".
func (m *Metrics) GitHub(next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(r *http.Request) (*http.Response, error) {
		began, code := time.Now(), "error"
		resp, err := next.RoundTrip(r)
		if err == nil {
			code = strconv.Itoa(resp.StatusCode)
			m.noteQuota(resp.Header)
		}
		m.calls.WithLabelValues(r.Method, code).Observe(time.Since(began).Seconds())
		return resp, err
	})
}

func (m *Metrics) noteQuota(h http.Header) {
	left, err := strconv.Atoi(h.Get("X-RateLimit-Remaining"))
	if resource := h.Get("X-RateLimit-Resource"); err == nil && (resource == "core" || resource == "graphql") {
		m.quota.WithLabelValues(resource).Set(float64(left))
	}
}
