package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Home is the absolute path of the folder that holds everything Drover keeps.
type Home string

// FindHome returns the folder that flag names, else DROVER_HOME, else drover in
// the XDG data folder. It need not exist.
func FindHome(flag string) (Home, error) {
	dir := cmp.Or(flag, os.Getenv("DROVER_HOME"))
	if data := os.Getenv("XDG_DATA_HOME"); dir == "" && filepath.IsAbs(data) {
		dir = filepath.Join(data, "drover")
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w: pass --home or set DROVER_HOME", err)
		}
		dir = filepath.Join(user, ".local", "share", "drover")
	}
	dir, err := filepath.Abs(expandTilde(dir))
	return Home(dir), err
}

func expandTilde(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if user, err := os.UserHomeDir(); err == nil {
			return filepath.Join(user, rest)
		}
	}
	return path
}

// Path resolves a path that may be relative to the home, or start with ~/.
func (h Home) Path(name string) string {
	name = expandTilde(name)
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

// Kept holds work that was found in a checkout and nowhere else. Only the operator removes it.
func (h Home) Kept() string { return filepath.Join(h.Work(), "kept") }

// Login holds an agent's shared login.
func (h Home) Login(agent string) string { return filepath.Join(string(h), "logins", agent) }
