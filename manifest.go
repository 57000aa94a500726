// Package drover holds the GitHub App's manifest, the one list of the
// permissions and events that Drover needs.
package drover

import (
	_ "embed"
	"slices"

	"gopkg.in/yaml.v3"
)

//go:embed app.yml
var appYAML []byte

// Manifest describes a GitHub App, in the form that GitHub registers one from.
type Manifest struct {
	Name        string            `yaml:"name" json:"name"`
	Description string            `yaml:"description" json:"description"`
	Public      bool              `yaml:"public" json:"public"`
	Permissions map[string]string `yaml:"default_permissions" json:"default_permissions"`
	Events      []string          `yaml:"default_events" json:"default_events"`
}

// AppManifest returns app.yml.
func AppManifest() Manifest {
	var m Manifest
	if err := yaml.Unmarshal(appYAML, &m); err != nil {
		panic("app.yml: " + err.Error()) // it is part of the program
	}
	return m
}

// WithoutIssueLinks leaves out the events of sub-issues and dependencies, which
// an older Enterprise Server does not have.
func (m Manifest) WithoutIssueLinks() Manifest {
	m.Events = slices.DeleteFunc(slices.Clone(m.Events), func(e string) bool { return e == "sub_issues" || e == "issue_dependencies" })
	return m
}
