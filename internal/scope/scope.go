// Package scope decides whether an agent's change may be pushed.
package scope

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"drover/engine/workflow"
	"drover/internal/mirror"
	"drover/internal/secrets"
)

// MaxFile is the size of the largest file that a change may add or edit.
const MaxFile = 10 << 20

// Rules are what a change must keep to, on top of those that always hold.
type Rules struct {
	Scopes  []workflow.Scope // all apply
	Secrets []string         // the values that the run was given
}

// Violation is a reason to refuse a change. It holds no secret.
type Violation struct{ Path, Problem string }

func (v Violation) String() string { return fmt.Sprintf("%q %s", v.Path, v.Problem) }

// Check returns every violation in a change. Secrets that a file already held
// are not the change's.
func Check(ctx context.Context, m *mirror.Mirror, edits []mirror.Edit, rules Rules) ([]Violation, error) {
	var found []Violation
	note := func(e mirror.Edit, problem string) {
		if problem != "" {
			found = append(found, Violation{secrets.Redact(e.Path, rules.Secrets...), problem})
		}
	}
	for _, e := range edits {
		note(e, rules.judgePath(e))
	}
	err := m.ReadEdits(ctx, edits, MaxFile, func(e mirror.Edit, before, after mirror.Blob) {
		note(e, rules.judgeContent(e, before, after))
	})
	return found, err
}

// Holds reports whether a change adds one of the values, to a name or to a file.
func Holds(ctx context.Context, m *mirror.Mirror, edits []mirror.Edit, values []string) (holds bool, err error) {
	err = m.ReadEdits(ctx, edits, MaxFile, func(e mirror.Edit, before, after mirror.Blob) {
		added := e.Path + "\n" + string(after.Data)
		for _, found := range secrets.FindKnown(added, values...) {
			holds = holds || !strings.Contains(string(before.Data), added[found.Start:found.End])
		}
	})
	return holds, err
}

func (r Rules) judgePath(e mirror.Edit) string {
	for _, s := range r.Scopes {
		for _, glob := range s.Deny {
			// A checkout on macOS or Windows does not tell .GitHub from .github.
			if Matches(strings.ToLower(glob), strings.ToLower(e.Path)) {
				return fmt.Sprintf("may not be changed (%s is denied): put it back as it was", glob)
			}
		}
		if !allows(s.Allow, e.Path) {
			return fmt.Sprintf("is outside the paths that may be changed (%s): put it back as it was", strings.Join(s.Allow, ", "))
		}
	}
	switch {
	case e.Mode == mirror.Submodule:
		return "is a repository inside this one: remove it, or its .git"
	case e.Before.Mode == mirror.Absent && len(secrets.Find(e.Path, r.Secrets...)) > 0:
		return "has a secret in its name: rename it"
	}
	return ""
}

func (r Rules) judgeContent(e mirror.Edit, before, after mirror.Blob) string {
	if after.Size > MaxFile {
		return fmt.Sprintf("is larger than %d MiB: leave it out", MaxFile>>20)
	}
	content := string(after.Data)
	if e.Mode == mirror.Link && escapes(e.Path, content) {
		return "is a link that may lead out of the working tree: remove it, or make it a plain relative path"
	}
	old := string(before.Data)
	for _, m := range secrets.Find(content, r.Secrets...) {
		if !strings.Contains(old, content[m.Start:m.End]) {
			return fmt.Sprintf("holds %s on line %d: remove it", m.Kind, 1+strings.Count(content[:m.Start], "\n"))
		}
	}
	return ""
}

func allows(globs []string, name string) bool {
	for _, glob := range globs {
		if Matches(glob, name) {
			return true
		}
	}
	return len(globs) == 0
}

// Matches reports whether a glob names a path, or a folder that holds it.
func Matches(glob, name string) bool {
	glob = strings.TrimPrefix(path.Clean("/"+glob), "/")
	return glob == "" || doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name)
}

// escapes reports whether a link can lead out of the working tree. It refuses
// ".." after a name, since that name could be another link.
func escapes(link, target string) bool {
	if path.IsAbs(target) {
		return true
	}
	depth, named := strings.Count(link, "/"), false
	for part := range strings.SplitSeq(strings.ReplaceAll(target, `\`, "/"), "/") {
		switch strings.ToLower(part) {
		case "", ".":
		case ".git":
			return true
		case "..":
			if depth--; depth < 0 || named {
				return true
			}
		default:
			named = true
		}
	}
	return false
}
