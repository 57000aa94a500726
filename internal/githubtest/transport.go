package githubtest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"drover/internal/git"
)

// gitMethod stands in a [Fault] for git's requests.
const gitMethod = "GIT"

const (
	uploadPack  = "git-upload-pack"
	receivePack = "git-receive-pack"
	flushPacket = "0000"
)

var gitPath = regexp.MustCompile(`^/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)$`)

// serveGit speaks git's smart HTTP protocol.
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request, name, endpoint string) {
	service := endpoint
	if endpoint == "info/refs" {
		service = r.URL.Query().Get("service")
	}
	repo, t, err := s.authorizeGit(r, name, service)
	if err != nil {
		answer := errorReply(err, http.Header{})
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, err.Error(), answer.status)
		return
	}
	if endpoint == "info/refs" {
		gitReply(service + "-advertisement")(repo.advertise(r, service)).send(w)
		return
	}
	body, err := readGitRequest(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var fault Fault
	// A large push is preceded by an empty one, which tries the credentials.
	if string(body) != flushPacket {
		verb := map[string]string{uploadPack: "fetch", receivePack: "push"}[service]
		fault = s.faultFor(Call{Method: gitMethod, Path: verb + " " + name, Start: time.Now()})
	}
	answer, failed := fault.before(r.Context())
	if !failed {
		if service == receivePack {
			answer = gitReply(service + "-result")(repo.receive(r.Context(), t, body))
		} else {
			answer = gitReply(service + "-result")(repo.upload(r, body))
		}
		answer = fault.after(r.Context(), answer)
	}
	answer.send(w)
}

// gitReply returns the function that turns git's output into a reply of this type.
func gitReply(kind string) func(string, error) reply {
	return func(output string, err error) reply {
		// When git refuses a request, its output says why.
		if err != nil && output == "" {
			return errorReply(err, http.Header{})
		}
		return reply{http.StatusOK, http.Header{"Content-Type": {"application/x-" + kind}}, []byte(output)}
	}
}

func readGitRequest(r *http.Request) ([]byte, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return io.ReadAll(r.Body)
	}
	body, err := gzip.NewReader(r.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}

// authorizeGit demands a token, also for a public repository. It takes the lock.
func (s *Server) authorizeGit(r *http.Request, name, service string) (*Repo, *token, error) {
	defer s.read()()
	_, password, _ := r.BasicAuth()
	t, err := s.verifyToken(password)
	repo := s.names[strings.ToLower(name)]
	switch {
	case err != nil:
		return nil, nil, err
	case repo == nil || !t.reaches(repo) || !t.may("contents", "read"):
		return nil, nil, refuse(http.StatusNotFound, "Repository not found.")
	case service == uploadPack:
		return repo, t, nil
	case service != receivePack:
		return nil, nil, refuse(http.StatusForbidden, "Please upgrade your git client.")
	case !t.may("contents", "write"):
		return nil, nil, refuse(http.StatusForbidden, "Write access to repository not granted.")
	case repo.archived:
		return nil, nil, refuse(http.StatusForbidden, "This repository was archived so it is read-only.")
	}
	return repo, t, nil
}

func packet(format string, args ...any) string {
	line := fmt.Sprintf(format, args...)
	return fmt.Sprintf("%04x%s", len(line)+4, line)
}

// advertise opens a conversation, without starting git for a client of today. It takes the lock.
func (r *Repo) advertise(request *http.Request, service string) (string, error) {
	var out strings.Builder
	out.WriteString(packet("# service=%s\n", service) + flushPacket)
	if service == uploadPack && !strings.Contains(request.Header.Get("Git-Protocol"), "version=2") {
		refs, err := r.upload(request, nil, "--advertise-refs")
		return out.String() + refs, err
	}
	if service == uploadPack {
		for _, capability := range []string{"version 2", "ls-refs=unborn", "fetch=shallow filter", "object-format=sha1"} {
			out.WriteString(packet("%s\n", capability))
		}
		return out.String() + flushPacket, nil
	}
	defer r.s.read()()
	capabilities := "\x00report-status delete-refs atomic ofs-delta object-format=sha1"
	for _, ref := range slices.Sorted(maps.Keys(r.refs)) {
		if !strings.HasPrefix(ref, "refs/pull/") {
			out.WriteString(packet("%s %s%s\n", r.refs[ref], ref, capabilities))
			capabilities = ""
		}
	}
	if capabilities != "" {
		out.WriteString(packet("%s capabilities^{}%s\n", zeroSHA, capabilities))
	}
	return out.String() + flushPacket, nil
}

// upload answers a fetch. It needs no lock.
func (r *Repo) upload(request *http.Request, body []byte, flags ...string) (string, error) {
	var out strings.Builder
	cmd := git.Cmd{Dir: r.Dir, Stdin: bytes.NewReader(body), Env: []string{"GIT_PROTOCOL=" + request.Header.Get("Git-Protocol")}}
	err := cmd.Stream(request.Context(), &out, slices.Concat([]string{"upload-pack", "--stateless-rpc"}, flags, []string{"."})...)
	return out.String(), err
}

// refUpdate is one command of a push. Absent commits are empty.
type refUpdate struct {
	before, after, ref string
	refusal            error
}

// parsePush splits a push into its commands and its pack.
func parsePush(body []byte) (updates []*refUpdate, atomic bool, pack []byte, err error) {
	for !bytes.HasPrefix(body, []byte(flushPacket)) {
		length, err := strconv.ParseUint(string(body[:min(4, len(body))]), 16, 16)
		if err != nil || length < 4 || int(length) > len(body) {
			return nil, false, nil, refuse(http.StatusBadRequest, "malformed push")
		}
		command, capabilities, _ := strings.Cut(string(body[4:length]), "\x00")
		atomic = atomic || slices.Contains(strings.Fields(capabilities), "atomic")
		if f := strings.Fields(command); len(f) == 3 {
			updates = append(updates, &refUpdate{before: strings.TrimPrefix(f[0], zeroSHA), after: strings.TrimPrefix(f[1], zeroSHA), ref: f[2]})
		}
		body = body[length:]
	}
	return updates, atomic, body[len(flushPacket):], nil
}

// receive takes a push. Git only unpacks it: the refs are judged here, so that
// a refusal reads as GitHub's does. It takes the lock.
func (r *Repo) receive(ctx context.Context, t *token, body []byte) (string, error) {
	updates, atomic, pack, err := parsePush(body)
	if err != nil || len(updates) == 0 {
		return "", err
	}
	if len(pack) > 0 {
		if _, err := (git.Cmd{Dir: r.Dir, Stdin: bytes.NewReader(pack)}).Run(ctx, "unpack-objects", "-q"); err != nil {
			return "", err
		}
	}
	defer r.s.change()()
	defer r.lockRefs(each(updates, func(u *refUpdate) string { return u.ref })...)()
	var atomicFailure error
	for _, u := range updates {
		u.refusal = r.admit(t, u.ref, u.after)
		if now := r.refs[u.ref]; now != u.before {
			u.refusal = fmt.Errorf("cannot lock ref '%s': is at %s but expected %s", u.ref, cmp.Or(now, zeroSHA), cmp.Or(u.before, zeroSHA))
		}
		if atomic && u.refusal != nil {
			atomicFailure = errors.New("atomic push failure")
		}
	}
	report := packet("unpack ok\n")
	for _, u := range updates {
		err := cmp.Or(u.refusal, atomicFailure)
		if err == nil {
			err = r.moveRef(t.installation.app.Login(), u.ref, u.after)
		}
		if err != nil {
			report += packet("ng %s %v\n", u.ref, err)
		} else {
			report += packet("ok %s\n", u.ref)
		}
	}
	return report + flushPacket, nil
}
