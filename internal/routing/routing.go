// Package routing classifies an issue before its first run. Rules always give
// an answer, and a provider may refine it.
package routing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"drover/engine"
	"drover/engine/workflow"
	"drover/internal/config"
	"drover/internal/secrets"
	"drover/internal/text"
)

// Issue is what routing looks at.
type Issue struct {
	Title  string   `json:"title"`
	Body   string   `json:"body"`
	Labels []string `json:"labels"`
}

// The bounds on what a provider is sent, and on its reply.
const (
	maxTitle  = 256
	maxBody   = 8 << 10
	maxLabels = 30
	maxReply  = 64 << 10
	maxReason = 300
)

// guess is one of a provider's answers, and how sure it is from 0 to 1.
type guess[T any] struct {
	value      T
	confidence float64
}

type answer struct {
	class, risk guess[string]
	needsPerson guess[bool]
}

// Router classifies issues with the providers that the host has.
type Router struct {
	host      config.Config
	noPlugins bool
}

// New returns a Router. With noPlugins, asking a plugin fails.
func New(host config.Config, noPlugins bool) *Router { return &Router{host, noPlugins} }

// Check reports a workflow that names a provider which the host does not list.
func (r *Router) Check(w *workflow.Workflow) error {
	name := w.Routing.Provider
	if name == "" || w.Routing.Mode == workflow.ModeDeterministic || r.host.Plugins[name].Kind == config.DecisionPlugin {
		return nil
	}
	return fmt.Errorf("routing.provider: the host has no decision plugin %q", name)
}

// ByRules classifies an issue without a provider.
func ByRules(w *workflow.Workflow, issue Issue) engine.Route {
	return engine.Route{Classification: classify(w.Routing.Rules, issue), Priority: w.Policies.Priority(issue.Labels...), Source: "rules"}
}

// Route classifies an issue. If the provider fails or is unsure, the rules'
// answer stands and Reason says why.
func (r *Router) Route(ctx context.Context, w *workflow.Workflow, issue Issue) engine.Route {
	route := ByRules(w, issue)
	rules := route.Classification
	if w.Routing.Mode != workflow.ModeTypeSafe && w.Routing.Mode != workflow.ModeComparative {
		return route
	}
	route.Rules = &rules
	provider := cmp.Or(w.Routing.Provider, "typesafe")
	a, err := r.ask(ctx, w, issue)
	if err != nil {
		route.Reason = text.Line(text.Cut(secrets.Redact(provider+" failed: "+err.Error()), maxReason))
		return route
	}
	route.Provider = &engine.Classification{Class: a.class.value, Risk: a.risk.value, NeedsPerson: a.needsPerson.value}
	if w.Routing.Mode == workflow.ModeComparative {
		route.Reason = "the comparative mode only records " + provider
		return route
	}

	// The issue's text can sway a provider, so it may add caution and never remove it.
	threshold := w.Routing.Threshold
	if a.needsPerson.confidence >= threshold && a.needsPerson.value {
		route.NeedsPerson = true
	}
	if a.risk.confidence >= threshold {
		route.Risk = higher(route.Risk, a.risk.value)
	}
	switch {
	case a.class.value == otherClass:
		route.Reason = provider + " found no class that fits"
	case a.class.confidence < threshold:
		route.Reason = fmt.Sprintf("%s was unsure of the class: %g is below %g", provider, a.class.confidence, threshold)
	default:
		route.Class = a.class.value
	}
	if route.Reason == "" || route.Classification != rules {
		route.Source = provider
	}
	return route
}

// ask returns the provider's answer, held to the closed sets.
func (r *Router) ask(ctx context.Context, w *workflow.Workflow, issue Issue) (a answer, err error) {
	classes := classesOf(w.Routing)
	switch err = r.Check(w); {
	case err != nil:
	case w.Routing.Provider == "":
		a, err = r.askTypeSafe(ctx, issue.redacted(), classes)
	case r.noPlugins:
		err = errors.New("plugins are turned off")
	default:
		a, err = r.askPlugin(ctx, r.host.Plugins[w.Routing.Provider], issue.redacted(), classes)
	}
	confidences := []float64{a.class.confidence, a.risk.confidence, a.needsPerson.confidence}
	switch {
	case err != nil:
	case classes[a.class.value] == "":
		err = fmt.Errorf("the class %q is not one of %s", a.class.value, strings.Join(slices.Sorted(maps.Keys(classes)), ", "))
	case a.risk.value != "" && !slices.Contains(risks, a.risk.value):
		err = fmt.Errorf("the risk %q is not one of %s", a.risk.value, strings.Join(risks, ", "))
	case slices.Min(confidences) < 0 || slices.Max(confidences) > 1:
		err = errors.New("a confidence is not between 0 and 1")
	}
	return a, err
}

// redacted returns what may leave the host.
func (i Issue) redacted() Issue {
	clean := func(s string, limit int) string { return text.Cut(secrets.Redact(text.Visible(s)), limit) }
	out := Issue{Title: clean(i.Title, maxTitle), Body: clean(i.Body, maxBody), Labels: []string{}}
	for _, label := range i.Labels[:min(len(i.Labels), maxLabels)] {
		out.Labels = append(out.Labels, clean(label, maxTitle))
	}
	return out
}
