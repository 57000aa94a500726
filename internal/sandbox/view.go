package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// access is what a process may do with a path, from the loosest to the strictest.
type access int

const (
	writable access = iota
	readOnly
	masked
	hidden
)

// rule gives a real path, free of links, and all below it an access.
type rule struct {
	path   string
	access access
	isDir  bool
}

// link is a name by which a visible path was listed, other than its real one.
type link struct{ name, target string }

// view is a Spec resolved against the filesystem. Everything appears at its
// real path only, so that hiding that path hides it under every name.
type view struct {
	dir   string
	rules []rule // parents first
	links []link
}

// systemPaths are visible in every sandbox, where they exist. resolv.conf is
// named because it often leads into /run.
var systemPaths = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/etc/resolv.conf",
	"/nix/store", "/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm",
	// macOS
	"/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes",
	"/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java",
	"/Library/Preferences", "/Applications/Xcode.app", "/private/var/db/timezone", "/private/var/select",
}

func (s Spec) view() (view, error) {
	var v view
	for _, group := range []struct {
		paths    []string
		access   access
		optional bool
	}{
		{systemPaths, readOnly, true},
		{s.Writable, writable, false},
		{s.ReadOnly, readOnly, false},
		{s.Hidden, hidden, true},
		{privateFiles("/etc"), hidden, true},
	} {
		for _, path := range group.paths {
			err := v.add(path, group.access)
			if err != nil && (!group.optional || !unreachable(err)) {
				return view{}, err
			}
		}
	}
	var err error
	if v.dir, err = filepath.EvalSymlinks(s.Dir); err != nil {
		return view{}, fmt.Errorf("working directory: %w", err)
	}
	for _, name := range s.Masked {
		if err := v.mask(name); err != nil {
			return view{}, fmt.Errorf("cannot mask %s: %w", name, err)
		}
	}
	v.simplify()
	if v.accessTo(v.dir) > readOnly {
		return view{}, fmt.Errorf("the working directory %s is neither writable nor read-only", s.Dir)
	}
	return v, nil
}

func unreachable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

func (v *view) add(path string, a access) error {
	if !filepath.IsAbs(path) {
		return fmt.Errorf("%q is not an absolute path", path)
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return err
	}
	v.rules = append(v.rules, rule{resolved, a, info.IsDir()})
	if name := filepath.Clean(path); name != resolved && a <= readOnly {
		v.links = append(v.links, link{name, resolved})
	}
	return nil
}

// mask covers a path in the checkout, which a repository or an agent may have
// made a link. One that leaves the checkout is refused: it could mean something
// else inside the sandbox than it does here.
func (v *view) mask(name string) error {
	root, err := os.OpenRoot(v.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Stat(name); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return v.add(filepath.Join(v.dir, name), masked)
}

// simplify orders the rules and drops those that change nothing, since every
// mount costs time at the start.
func (v *view) simplify() {
	rules := v.rules
	slices.SortFunc(rules, func(a, b rule) int {
		return cmp.Or(strings.Compare(a.path, b.path), cmp.Compare(b.access, a.access))
	})
	v.rules = nil
	for _, r := range slices.CompactFunc(rules, func(a, b rule) bool { return a.path == b.path }) {
		if v.accessTo(r.path) != r.access {
			v.rules = append(v.rules, r)
		}
	}

	links := v.links
	slices.SortFunc(links, func(a, b link) int { return strings.Compare(a.name, b.name) })
	v.links = nil
	for _, l := range links {
		if v.lacks(l.name) {
			v.links = append(v.links, l)
		}
	}
}

// lacks reports whether nothing in the view has this name yet.
func (v *view) lacks(name string) bool {
	return v.accessTo(name) == hidden &&
		!slices.ContainsFunc(v.links, func(l link) bool { return within(name, l.name) })
}

func (v *view) accessTo(path string) access {
	for _, r := range slices.Backward(v.rules) {
		if within(path, r.path) {
			return r.access
		}
	}
	return hidden
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// privateFiles lists what not every user may read under dir. File modes alone
// would not keep that from a process that Drover starts as root.
func privateFiles(dir string) []string {
	var private []string
	// The callback returns no error of its own: what cannot be read here cannot
	// be read in the sandbox either. The slash enters dir when it is a link.
	_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Mode()&0o004 != 0 {
			return nil
		}
		private = append(private, path)
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return private
}
