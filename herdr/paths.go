package herdr

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// SocketPath returns the socket that the herdr command would use in this
// process's environment.
func SocketPath() string {
	if path := os.Getenv("HERDR_SOCKET_PATH"); path != "" {
		return path
	}
	dir := userDirs("XDG_CONFIG_HOME", ".config")[0]
	if session := os.Getenv("HERDR_SESSION"); session != "" && session != "default" {
		dir = filepath.Join(dir, "sessions", session)
	}
	return filepath.Join(dir, "herdr.sock")
}

// PrivatePaths lists what a sandbox must hide, whichever backend is in use:
// whoever reaches a herdr socket, or edits herdr's files, runs commands as the
// operator. Some of the paths may not exist, and some lie inside others.
func PrivatePaths() []string {
	socket := SocketPath()
	paths := slices.Concat(
		userDirs("XDG_CONFIG_HOME", ".config"),
		userDirs("XDG_STATE_HOME", ".local/state"),
		[]string{
			socket,
			strings.TrimSuffix(socket, filepath.Ext(socket)) + "-client.sock",
			os.Getenv("HERDR_CLIENT_SOCKET_PATH"),
			os.Getenv("HERDR_CONFIG_PATH"),
		},
	)
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	slices.Sort(paths)
	return slices.Compact(paths)
}

// userDirs returns herdr's folder of one XDG kind: first the one in force, then
// the default, which a server started from another environment may be using.
// herdr follows XDG on macOS too, unlike os.UserConfigDir.
func userDirs(variable, underHome string) []string {
	standard := filepath.Join(os.Getenv("HOME"), underHome)
	return []string{
		filepath.Join(cmp.Or(os.Getenv(variable), standard), "herdr"),
		filepath.Join(standard, "herdr"),
	}
}
