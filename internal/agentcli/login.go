package agentcli

import (
	"fmt"
	"path/filepath"
)

// login is how an agent is logged in.
type login struct {
	file string // in the login folder
}

// LoginDir is where Drover's home keeps the named agent's login.
func LoginDir(droverHome, agent string) string { return filepath.Join(droverHome, "logins", agent) }

// CheckLogin reports whether the agent has a login in dir or a key in environ.
// It does not ask the provider whether that is still good.
func (a Agent) CheckLogin(dir string, environ []string) error {
	t := a.adapter.traits()
	if a.kind == "" || len(pick(environ, t.keys)) > 0 || exists(filepath.Join(dir, t.login.file)) {
		return nil
	}
	return fmt.Errorf("%s is not logged in: run `drover login %[1]s`, or set %s", a.kind, t.keys[0])
}
