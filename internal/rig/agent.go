package rig

import (
	"encoding/json"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Agent is one launch of the puppet, which does nothing until it is told to.
type Agent struct {
	Role     string
	Verdicts string
	TaskFile string
	Task     string   // the task file's text
	Dir      string   // the checkout
	Args     []string // flags, and the kickoff

	Run      string
	RepoID   int64
	Issue    int
	Launched time.Time

	conn    net.Conn
	results chan Result
	gone    chan struct{}
}

// Result is how a command that an agent ran ended.
type Result struct {
	Output string
	// Code is -1 if the agent was ended first, which may follow an accepted finish.
	Code int
}

var runID = regexp.MustCompile(`(\d+)-(\d+)-[0-9a-z]+-\d+`)

func greet(conn net.Conn) (*Agent, error) {
	a := &Agent{conn: conn, Launched: time.Now(), results: make(chan Result, 1), gone: make(chan struct{})}
	answers := json.NewDecoder(conn)
	if err := answers.Decode(a); err != nil {
		return nil, err
	}
	if ids := runID.FindAllStringSubmatch(a.TaskFile, -1); ids != nil {
		id := ids[len(ids)-1]
		a.Run = id[0]
		a.RepoID, _ = strconv.ParseInt(id[1], 10, 64)
		a.Issue, _ = strconv.Atoi(id[2])
	}
	go func() {
		defer close(a.gone)
		defer close(a.results)
		defer conn.Close()
		for result := (Result{}); answers.Decode(&result) == nil; {
			a.results <- result
		}
	}()
	return a, nil
}

func (a *Agent) order(text string, argv ...string) Result {
	_ = json.NewEncoder(a.conn).Encode(map[string]any{"Print": text, "Argv": argv}) // a failure shows below
	if result, ok := <-a.results; ok {
		return result
	}
	return Result{Code: -1}
}

// Sh runs a shell script in the checkout, with arguments from $1.
func (a *Agent) Sh(script string, args ...string) Result {
	return a.order("", slices.Concat([]string{"sh", "-c", script, "sh"}, args)...)
}

// Write writes a file in the checkout.
func (a *Agent) Write(path, content string) Result {
	return a.Sh(`case $1 in */*) mkdir -p -- "${1%/*}";; esac; printf %s "$2" > "$1"`, path, content)
}

// Print writes to the agent's terminal.
func (a *Agent) Print(text string) { a.order(text) }

// Finish calls drover agent finish.
func (a *Agent) Finish(flags ...string) Result {
	return a.Sh(`exec "$DROVER_BIN" agent finish "$@"`, flags...)
}

// Verdict finishes with a verdict.
func (a *Agent) Verdict(verdict string, flags ...string) Result {
	return a.Finish(append([]string{"--verdict", verdict, "--summary", "The verdict is " + verdict + "."}, flags...)...)
}

// Exit has the agent exit with status 0.
func (a *Agent) Exit() { _ = a.conn.Close() }

// Gone is closed when the agent's process has ended.
func (a *Agent) Gone() <-chan struct{} { return a.gone }

// Oblige does the obvious: it gives the first verdict, or changes a file that
// is the issue's own and finishes.
func Oblige(a *Agent) {
	if verdict, _, _ := strings.Cut(a.Verdicts, ","); verdict != "" {
		a.Verdict(verdict)
		return
	}
	issue := strconv.Itoa(a.Issue)
	a.Write("issue-"+issue+".txt", a.Run+"\n")
	a.Finish("--title", "Resolve issue "+issue, "--summary", "It adds a file.")
}
