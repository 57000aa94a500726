package config

import (
	"path/filepath"
	"strconv"
)

// Home is the absolute path of the folder that holds everything Drover keeps.
type Home string

// Path resolves a path that may be relative to the home.
func (h Home) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(string(h), name)
}

// ConfigFile is drover.yaml.
func (h Home) ConfigFile() string { return h.Path("drover.yaml") }

// Store is the SQLite database.
func (h Home) Store() string { return h.Path("drover.db") }

// AdminToken is the file with the admin port's bearer token.
func (h Home) AdminToken() string { return h.Path("admin.token") }

// Mirror is a repository's private bare mirror.
func (h Home) Mirror(repo int64) string {
	return filepath.Join(string(h), "mirrors", strconv.FormatInt(repo, 10)+".git")
}

// Evidence holds a sealed folder for each run.
func (h Home) Evidence() string { return h.Path("evidence") }

// Work holds checkouts, run folders and caches.
func (h Home) Work() string { return h.Path("work") }

// Login holds an agent's shared login.
func (h Home) Login(agent string) string { return filepath.Join(string(h), "logins", agent) }
