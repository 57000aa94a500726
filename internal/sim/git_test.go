package sim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"drover/internal/git"
	"drover/internal/githubtest"
)

// quickGit answers the mirror's frequent commands without a process, since those
// would take most of a history's time. The mirror shares the stand-in's objects,
// so a fetch or a push only moves a ref. Every other command goes to git itself.
type quickGit struct {
	*githubtest.Repo
	compare bool     // with git's own answers
	fetched sync.Map // commits, by the mirror's ref
}

func newQuickGit(w *world) *quickGit {
	dir, objects := w.config.Home.Mirror(w.repo.ID), filepath.Join(w.repo.Dir, "objects")
	check(errors.Join(
		os.MkdirAll(filepath.Join(dir, "refs"), 0o700), os.Mkdir(filepath.Join(objects, "pack"), 0o700),
		os.Symlink(objects, filepath.Join(dir, "objects")),
	))
	return &quickGit{Repo: w.repo, compare: *checkGit}
}

// request is a command, with what its pattern captured.
type request struct {
	args  []string
	input string
	env   []string
}

func (r request) variable(name string) string {
	for _, v := range r.env {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
}

// The kinds of command.
const (
	exact   = iota // git would answer the same
	similar        // git's answer would differ, or it lacks the refs
	remote         // a call to the outside
)

var commands = []struct {
	kind    int
	pattern *regexp.Regexp
	answer  func(*quickGit, request) (string, error)
}{
	{remote, whole(`fetch .* --end-of-options \S+ \+(\S+):(\S+)`), (*quickGit).fetch},
	{remote, whole(`push --porcelain --force-with-lease=(\S+):(\w*) --end-of-options \S+ (\w*):\S+`), (*quickGit).push},
	{similar, whole(`init .*`), (*quickGit).init},
	{similar, whole(`rev-parse --git-dir|update-ref .*|for-each-ref .*|index-pack .*`), (*quickGit).nothing},
	{similar, whole(`rev-parse --verify (refs/\S+)`), (*quickGit).ref},
	{similar, whole(`diff-tree -p -M --end-of-options (\w+) (\w+)|diff -M --end-of-options (\w+)\.\.\.(\w+) --`), (*quickGit).patch},
	{exact, whole(`rev-parse --verify (\w+)\^\{tree\}`), (*quickGit).tree},
	{exact, whole(`cat-file --batch-check=%\(objectname\)`), (*quickGit).present},
	{exact, whole(`cat-file --follow-symlinks --batch=%\(objecttype\) %\(objectsize\)`), (*quickGit).cat},
	{exact, whole(`ls-tree -z --format=%\(objectmode\) %\(objectsize\) --end-of-options (\w+) (\S+\.\w+)`), (*quickGit).stat},
	{exact, whole(`log -z --first-parent --format=%H %T %P%n%B -n (\d+) --end-of-options (\w+) --`), (*quickGit).log},
	{exact, whole(`merge-base --is-ancestor --end-of-options (\w+) (\w+)`), (*quickGit).isAncestor},
	{exact, whole(`diff-tree -r -z --no-renames --end-of-options (\w+) (\w+)`), (*quickGit).edits},
	{similar, whole(`diff -z -M --raw --numstat (\w+)\.\.\.(\w+) --`), (*quickGit).change},
	{exact, whole(`commit-tree((?: -p \w+)*) --end-of-options (\w+)\^\{tree\}`), (*quickGit).commit},
}

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }

// git is the process's git.Program.
func (p *process) git(ctx context.Context, c git.Cmd, w io.Writer, args []string) error {
	if err := cmp.Or(ctx.Err(), p.ctx.Err()); err != nil {
		return err
	}
	line, g := strings.Join(args, " "), p.w.git
	for _, command := range commands {
		match := command.pattern.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		r := request{args: match[1:], env: c.Env}
		if c.Stdin != nil {
			r.input = string(must(io.ReadAll(c.Stdin)))
		}
		var out string
		answer := func() (err error) {
			out, err = command.answer(g, r)
			return err
		}
		var err error
		if command.kind != remote {
			err = answer()
		} else if err = p.step("git."+args[0], answer); errors.Is(err, errDead) || errors.Is(err, errHiccup) {
			return err
		}
		if command.kind == exact && g.compare {
			var own bytes.Buffer
			c.Stdin = strings.NewReader(r.input)
			if ownErr := c.Stream(context.WithoutCancel(ctx), &own, args...); own.String() != out || (ownErr == nil) != (err == nil) {
				p.w.t.Errorf("git %s answers %q (%v), and its stand-in %q (%v)", line, &own, ownErr, out, err)
			}
		}
		_, writeErr := io.WriteString(w, out)
		return cmp.Or(err, writeErr)
	}
	if args[0] == "fetch" || args[0] == "push" {
		p.w.t.Errorf("the stand-in does not know git %s", line)
		return errors.ErrUnsupported
	}
	p.w.logf("  git %s", line)
	return c.Stream(ctx, w, args...)
}

func (*quickGit) nothing(request) (string, error) { return "", nil }

func (*quickGit) init(r request) (string, error) {
	return "", os.WriteFile(filepath.Join(r.variable("GIT_DIR"), "HEAD"), []byte("ref: refs/heads/main\n"), 0o600)
}

func (g *quickGit) fetch(r request) (string, error) {
	commit := g.Commit(r.args[0]).SHA
	if commit == "" {
		return "", &git.Error{Subcommand: "fetch", Stderr: "couldn't find remote ref", Err: no{}}
	}
	g.fetched.Store(r.args[1], commit)
	return "", nil
}

func (g *quickGit) push(r request) (string, error) {
	basic := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(r.variable("GIT_CONFIG_VALUE_0"), "Authorization: Basic ")))
	_, token, _ := strings.Cut(string(basic), ":")
	switch err := g.PushRef(token, r.args[0], r.args[1], r.args[2]); {
	case errors.Is(err, githubtest.ErrStale):
		return "[rejected] (stale info)", no{}
	case err != nil:
		return fmt.Sprintf("[remote rejected] (%v)", err), no{}
	}
	return "", nil
}

func (g *quickGit) ref(r request) (string, error) {
	commit, _ := g.fetched.Load(r.args[0])
	return fmt.Sprintln(commit), nil
}

func (g *quickGit) tree(r request) (string, error) { return g.Commit(r.args[0]).Tree + "\n", nil }

func (*quickGit) present(r request) (string, error) { return r.input, nil }

func (g *quickGit) cat(r request) (out string, _ error) {
	for name := range strings.FieldsSeq(r.input) {
		content, found := "", strings.Trim(name, "0") != ""
		if commit, path, ok := strings.Cut(name, ":"); ok {
			content, found = g.File(commit, path)
		} else {
			content = g.Blob(name)
		}
		if found {
			out += fmt.Sprintf("blob %d\n%s\n", len(content), content)
		} else {
			out += name + " missing\n"
		}
	}
	return out, nil
}

func (g *quickGit) stat(r request) (string, error) {
	if blob := g.Blobs(r.args[0])[r.args[1]]; blob != "" {
		return fmt.Sprintf("100644 %d\x00", len(g.Blob(blob))), nil
	}
	return "", nil
}

func (g *quickGit) log(r request) (out string, _ error) {
	next := r.args[1:]
	for n := must(strconv.Atoi(r.args[0])); n > 0 && len(next) > 0; n-- {
		c := g.Commit(next[0])
		out += fmt.Sprintf("%s %s %s\n%s\n\x00", c.SHA, c.Tree, strings.Join(c.Parents, " "), c.Message)
		next = c.Parents
	}
	return out, nil
}

// no is the exit status 1.
type no struct{}

func (no) Error() string { return "exit status 1" }
func (no) ExitCode() int { return 1 }

func (g *quickGit) isAncestor(r request) (string, error) {
	if g.MergeBase(r.args[0], r.args[1]) != r.args[0] {
		return "", no{}
	}
	return "", nil
}

// diff words each path that differs. An absent file's id is "".
func (g *quickGit) diff(from, to string, word func(path, before, after string) string) (out string) {
	before, after := g.Blobs(from), g.Blobs(to)
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if before[path] != after[path] {
			out += word(path, before[path], after[path])
		}
	}
	return out
}

func raw(path, before, after string) string {
	modes, absent := ":100644 100644 %s %s M", strings.Repeat("0", 40)
	if before == "" {
		modes = ":000000 100644 %s %s A"
	} else if after == "" {
		modes = ":100644 000000 %s %s D"
	}
	return fmt.Sprintf(modes, cmp.Or(before, absent), cmp.Or(after, absent)) + "\x00" + path + "\x00"
}

func (g *quickGit) edits(r request) (string, error) { return g.diff(r.args[0], r.args[1], raw), nil }

func (g *quickGit) change(r request) (string, error) {
	from, to := g.MergeBase(r.args[0], r.args[1]), r.args[1]
	return g.diff(from, to, raw) + g.diff(from, to, func(path, before, after string) string {
		return fmt.Sprintf("%d\t%d\t%s\x00", strings.Count(g.Blob(after), "\n"), strings.Count(g.Blob(before), "\n"), path)
	}), nil
}

// patch replaces whole files, which here have one line.
func (g *quickGit) patch(r request) (string, error) {
	from, to := r.args[0], r.args[1]
	if from == "" {
		from, to = g.MergeBase(r.args[2], r.args[3]), r.args[3]
	}
	return g.diff(from, to, func(path, before, after string) string {
		return fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n@@ -1 +1 @@\n-%s\n+%s\n", path, strings.TrimSpace(g.Blob(before)), strings.TrimSpace(g.Blob(after)))
	}), nil
}

func (g *quickGit) commit(r request) (string, error) {
	seconds := must(strconv.ParseInt(strings.Fields(r.variable("GIT_AUTHOR_DATE"))[0][1:], 10, 64))
	by := githubtest.Identity{Name: r.variable("GIT_AUTHOR_NAME"), Email: r.variable("GIT_AUTHOR_EMAIL"), Date: time.Unix(seconds, 0)}
	return g.WriteCommit(githubtest.Commit{
		Tree: cmp.Or(g.Commit(r.args[1]).Tree, r.args[1]), Parents: strings.Fields(strings.ReplaceAll(r.args[0], "-p", "")),
		Author: by, Committer: by, Message: r.input,
	}) + "\n", nil
}
