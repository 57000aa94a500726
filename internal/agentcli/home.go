package agentcli

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// home writes an agent's config folder. The agent could write it last, so all
// access goes through a Root, which no link can lead out of. Errors collect in err.
type home struct {
	root *os.Root
	err  error
}

// resetHome empties dir of all but the kept paths, which may be patterns.
func resetHome(dir string, keep []string) (*home, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if err := prune(root, ".", keep); err != nil {
		root.Close()
		return nil, err
	}
	return &home{root: root}, nil
}

// prune removes what is not kept under dir, and every link and special file.
func prune(root *os.Root, dir string, keep []string) error {
	entries, err := fs.ReadDir(root.FS(), dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			// Go's module cache, for one, leaves folders read-only.
			if err := errors.Join(root.Chmod(name, 0o700), prune(root, name, keep)); err != nil {
				return err
			}
			if rest, err := fs.ReadDir(root.FS(), name); err != nil || len(rest) > 0 {
				continue
			}
		} else if entry.Type().IsRegular() && matchesAny(keep, name) {
			continue
		}
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	return nil
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}

func (h *home) write(name string, lines ...string) {
	data := []byte(strings.Join(lines, "\n") + "\n")
	h.mkdir(path.Dir(name))
	h.err = errors.Join(h.err, h.root.WriteFile(name, data, 0o600))
}

func (h *home) writeJSON(name string, value any) {
	data, err := json.MarshalIndent(value, "", "  ")
	h.err = errors.Join(h.err, err)
	h.write(name, string(data))
}

func (h *home) mkdir(name string) { h.err = errors.Join(h.err, h.root.MkdirAll(name, 0o700)) }

func (h *home) link(name, target string) {
	h.mkdir(path.Dir(name))
	h.err = errors.Join(h.err, h.root.Symlink(target, name))
}

// object is a JSON object in a settings file.
type object = map[string]any

// quote writes a string or a list of strings as JSON, which TOML reads too.
func quote[T string | []string](value T) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings always encode
	return strings.TrimSpace(out.String())
}
