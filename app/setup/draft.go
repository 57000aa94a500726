package setup

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"drover/app/doctor"
	"drover/internal/agentcli"
	"drover/internal/config"
	"drover/internal/files"
)

const (
	draftFile = "setup.json"
	// customAgent names the operator's own program in drover.yaml.
	customAgent = "custom"
)

// draft is what has been chosen and done so far. It becomes drover.yaml only once
// it is proven, since a home with that file is taken to be set up.
type draft struct {
	Listen, Admin string

	APIURL, Org, Name string
	NoIssueLinks      bool
	// State ties GitHub's redirect to this set-up.
	State string
	AppID int64
	Owner string

	Via, HookURL string
	Label        string
	Machine      machine
}

// machine is how agents run.
type machine struct {
	Agent, Program string
	Backend        string
	Sandbox        bool
}

func loadDraft(home config.Home, apiURL string) (draft, error) {
	d, found, err := files.Get[draft](home.Path(draftFile))
	if err != nil {
		return d, fmt.Errorf("cannot resume set-up from %s; remove it to start again: %w", home.Path(draftFile), err)
	} else if found {
		return d, nil
	}
	cfg := config.Defaults(home)
	agents := append([]string{cfg.DefaultAgent}, agentcli.Names()...)
	installed := slices.IndexFunc(agents, func(name string) bool { return doctor.Installed(cfg, name) })
	return draft{
		Listen: cfg.Listen, Admin: cfg.Admin, APIURL: apiURL, State: rand.Text(),
		Name: "drover-" + strings.ToLower(rand.Text()[:5]), // unique on all of GitHub
		Via:  config.ViaPoll, Label: cfg.Label,
		Machine: machine{Agent: agents[max(installed, 0)], Backend: cfg.Backend, Sandbox: true},
	}, nil
}

func (d draft) save(home config.Home) error {
	data, err := json.MarshalIndent(d, "", "  ")
	if err != nil {
		return err
	}
	return writePrivate(home.Path(draftFile), data)
}

// file is the part of drover.yaml that set-up decides.
type file struct {
	Listen string        `yaml:"listen"`
	Admin  string        `yaml:"admin"`
	GitHub config.GitHub `yaml:"github"`
	Events struct {
		Via     string `yaml:"via"`
		SmeeURL string `yaml:"smee_url,omitempty"`
	} `yaml:"events"`
	Repos        []string                       `yaml:"repos,flow"`
	Label        string                         `yaml:"label"`
	Backend      string                         `yaml:"backend"`
	Sandbox      bool                           `yaml:"sandbox"`
	DefaultAgent string                         `yaml:"default_agent"`
	Agents       map[string]map[string][]string `yaml:"agents,omitempty"`
}

func (d draft) yaml(home config.Home) ([]byte, error) {
	f := file{
		Listen: d.Listen, Admin: d.Admin, GitHub: config.Defaults(home).GitHub, Repos: []string{d.Owner + "/*"}, Label: d.Label,
		Backend: d.Machine.Backend, Sandbox: d.Machine.Sandbox, DefaultAgent: d.Machine.Agent,
	}
	f.GitHub.AppID, f.GitHub.APIURL, f.Events.Via = d.AppID, d.APIURL, d.Via
	if d.Via == config.ViaSmee {
		f.Events.SmeeURL = d.HookURL
	}
	if d.Machine.Agent == customAgent {
		f.Agents = map[string]map[string][]string{customAgent: {"command": {d.Machine.Program}}}
	}
	text := bytes.NewBufferString("# Written by set-up. Restart `drover serve` after a change, and check it with `drover doctor`.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(f), encoder.Close())
	return text.Bytes(), err
}

// config reads back the text that finish will write, so that what is proven is what is kept.
func (d draft) config(home config.Home) (config.Config, error) {
	cfg := config.Defaults(home)
	text, err := d.yaml(home)
	if err != nil {
		return cfg, err
	}
	err = yaml.Unmarshal(text, &cfg)
	return cfg, err
}

func (d draft) finish(home config.Home) error {
	text, err := d.yaml(home)
	if err != nil {
		return err
	}
	if err := writePrivate(home.ConfigFile(), text); err != nil {
		return err
	}
	return os.Remove(home.Path(draftFile))
}

// writePrivate replaces a file with one of mode 0600, whole or not at all, and
// durably: GitHub gives out the App's key only once.
func writePrivate(path string, data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".setup-")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
