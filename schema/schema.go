// Package schema holds the JSON Schemas of the files that people write. Drover
// checks files against them, and editors can use them too.
package schema

import _ "embed" // for the schemas

// Workflow describes .github/drover.yml.
//
//go:embed workflow.json
var Workflow []byte

// Config describes drover.yaml.
//
//go:embed config.json
var Config []byte

// Plan describes a planner's plan and a pack's pack.yaml.
//
//go:embed plan.json
var Plan []byte
