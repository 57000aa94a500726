package mirror

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"drover/internal/git"
	"drover/internal/run"
)

// ErrBadBundle means that a bundle is malformed, incomplete or too large.
var ErrBadBundle = errors.New("the working tree cannot be taken in")

const (
	// MaxBundle is the size of the largest bundle that Import takes.
	MaxBundle = 256 << 20

	bundleSignature = "# v2 git bundle\n"
	maxHeaderLines  = 1000
	receivedRefs    = "refs/drover/received/"
	maxTips         = 64
)

// Import takes in an untrusted bundle of a working tree and returns that tree.
// Every object is checked as git fsck would, and no ref changes.
func (m *Mirror) Import(ctx context.Context, bundle io.Reader) (tree string, err error) {
	in := bufio.NewReader(bundle)
	refs, err := readHeader(in)
	if err != nil {
		return "", err
	}
	snapshot := refs[run.SnapshotRef]
	if snapshot == "" {
		return "", fmt.Errorf("%w: its bundle lacks %s", ErrBadBundle, run.SnapshotRef)
	}
	// A small pack can unfold into an object larger than memory.
	c := call{stdin: in, env: []string{"GIT_ALLOC_LIMIT=600m"}}
	_, err = m.run(ctx, c, "index-pack", "--stdin", "--fix-thin", "--strict", "--max-input-size="+strconv.Itoa(MaxBundle))
	if err == nil {
		tree, err = m.git(ctx, "rev-parse", "--verify", snapshot+"^{tree}")
	}
	if e, ok := errors.AsType[*git.Error](err); ok && ctx.Err() == nil && !hostsFault(err) {
		return "", fmt.Errorf("%w: %s", ErrBadBundle, e.Stderr)
	}
	return tree, err
}

// hostsFault reports whether git could not start, was killed or could not write.
func hostsFault(err error) bool {
	exit, ran := errors.AsType[*exec.ExitError](err)
	if !ran {
		return !errors.Is(err, context.DeadlineExceeded)
	}
	return !exit.Exited() ||
		said(err, "No space left", "quota exceeded", "File too large", "Input/output error", "unable to create", "not a git repository")
}

// readHeader reads a bundle up to its pack, and returns its commits by ref. The
// prerequisites are passed over: git checks the pack's own links.
func readHeader(in *bufio.Reader) (map[string]string, error) {
	if line, _ := in.ReadSlice('\n'); string(line) != bundleSignature {
		return nil, fmt.Errorf("%w: it is not a git bundle", ErrBadBundle)
	}
	refs := map[string]string{}
	for range maxHeaderLines {
		// A prerequisite is followed by its subject, which can be of any length.
		start, more, err := in.ReadLine()
		line := string(start)
		for skipped := 0; more && err == nil && skipped < maxHeaderLines; skipped++ {
			_, more, err = in.ReadLine()
		}
		id, ref, _ := strings.Cut(line, " ")
		if err != nil || more || line != "" && !objectID.MatchString(strings.TrimPrefix(id, "-")) {
			break
		}
		if line == "" {
			return refs, nil
		}
		if id[0] != '-' {
			refs[ref] = id
		}
	}
	return nil, fmt.Errorf("%w: its bundle's header is malformed", ErrBadBundle)
}

// Bundle writes a bundle of commits for another mirror, leaving out what that
// mirror's Tips already hold.
func (m *Mirror) Bundle(ctx context.Context, w io.Writer, commits, tips []string) error {
	unknown, err := m.missing(ctx, slices.Concat(commits, tips))
	if err != nil {
		return err
	}
	header, revisions := bundleSignature, slices.Clone(commits)
	for _, tip := range tips {
		if !slices.Contains(unknown, tip) {
			header += "-" + tip + "\n"
			revisions = append(revisions, "^"+tip)
		}
	}
	for _, commit := range slices.Compact(slices.Sorted(slices.Values(commits))) {
		header += commit + " " + receivedRefs + commit + "\n"
	}
	if _, err := io.WriteString(w, header+"\n"); err != nil {
		return err
	}
	return m.stream(ctx, lines(revisions...), w, "pack-objects", "--quiet", "--revs", "--thin", "--delta-base-offset", "--stdout")
}

// Receive takes in what another mirror's Bundle wrote.
func (m *Mirror) Receive(ctx context.Context, bundle io.Reader) error {
	in := bufio.NewReader(bundle)
	refs, err := readHeader(in)
	if err != nil {
		return err
	}
	if _, err := m.run(ctx, call{stdin: in}, "index-pack", "--stdin", "--fix-thin"); err != nil {
		return err
	}
	return m.keep(ctx, receivedRefs, slices.Collect(maps.Values(refs)))
}

// Tips returns the newest commits that the mirror has received.
func (m *Mirror) Tips(ctx context.Context) ([]string, error) {
	out, err := m.git(ctx, "for-each-ref", "--sort=-committerdate", "--count="+strconv.Itoa(maxTips), "--format=%(objectname)", receivedRefs)
	return strings.Fields(out), err
}
