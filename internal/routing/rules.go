package routing

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"drover/engine"
	"drover/engine/workflow"
)

const otherClass = "other"

// usualClasses describes to a provider the classes that every workflow has.
var usualClasses = map[string]string{
	"bug":      "Existing behaviour is wrong.",
	"feature":  "New or changed behaviour is wanted.",
	"docs":     "Only documentation changes.",
	"chore":    "Refactoring, tests, dependencies or tooling, with no change in behaviour.",
	otherClass: "None of the other classes fits.",
}

// usualRules come after the workflow's own.
var usualRules = []workflow.Rule{
	{Class: "bug", Labels: []string{"bug"}},
	{Class: "feature", Labels: []string{"enhancement", "feature"}},
	{Class: "docs", Labels: []string{"documentation", "docs"}},
	{Class: "chore", Labels: []string{"chore", "refactor", "dependencies"}},
	{Class: "bug", Title: `(?i)^(fix|bug)\b`},
	{Class: "feature", Title: `(?i)^(feat|feature)\b`},
	{Class: "docs", Title: `(?i)^docs?\b`},
	{Class: "chore", Title: `(?i)^(chore|refactor)\b`},
	{Risk: "high", Labels: []string{"security"}},
}

// risks is in rising order.
var risks = []string{"low", "medium", "high"}

func higher(a, b string) string {
	if slices.Index(risks, b) > slices.Index(risks, a) {
		return b
	}
	return a
}

// classify takes the first class and the highest risk of the rules that match.
func classify(rules []workflow.Rule, issue Issue) engine.Classification {
	var c engine.Classification
	for _, rule := range slices.Concat(rules, usualRules) {
		if slices.ContainsFunc(rule.Labels, issue.has) || titleMatches(rule.Title, issue.Title) {
			c.Class = cmp.Or(c.Class, rule.Class)
			c.Risk = higher(c.Risk, rule.Risk)
			c.NeedsPerson = c.NeedsPerson || rule.NeedsPerson
		}
	}
	c.Class, c.Risk = cmp.Or(c.Class, otherClass), cmp.Or(c.Risk, "medium")
	return c
}

// Unmatched is what an issue gets that meets no rule.
func Unmatched() engine.Classification { return classify(nil, Issue{}) }

func titleMatches(pattern, title string) bool {
	matched, _ := regexp.MatchString(pattern, title) // the loader refuses a pattern that does not compile
	return matched && pattern != ""
}

func (i Issue) has(label string) bool {
	return slices.ContainsFunc(i.Labels, func(l string) bool { return strings.EqualFold(l, label) })
}

// classesOf returns the classes that a provider may choose, each with a description.
func classesOf(routing workflow.Routing) map[string]string {
	classes := maps.Clone(usualClasses)
	add := func(class string) {
		if class != "" && classes[class] == "" {
			classes[class] = "The work is of the kind " + class + "."
		}
	}
	for _, rule := range routing.Rules {
		add(rule.Class)
	}
	for _, route := range routing.Routes {
		add(route.Class)
	}
	return classes
}
