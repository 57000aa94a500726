package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"drover/internal/control"
	"drover/internal/text"
)

// narrator prints what everyone does, with Drover's part taken from the tasks' own logs.
type narrator struct {
	out     io.Writer
	control *control.Control
	started time.Time

	mu   sync.Mutex
	told map[int]int // lines of each issue's log
}

func newNarrator(out io.Writer) *narrator {
	return &narrator{out: out, started: time.Now(), told: map[int]int{}}
}

func (n *narrator) follow(ctx context.Context) {
	for changes := n.control.Watch(ctx); ; {
		select {
		case <-changes:
			n.inOrder(func() {})
		case <-ctx.Done():
			return
		}
	}
}

// inOrder prints whatever Drover has done so far before something else is printed.
func (n *narrator) inOrder(then func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	ctx := context.Background()
	page, _ := n.control.List(ctx, control.Query{}) // what cannot be read now is told later
	for _, task := range slices.Backward(page.Tasks) {
		story, _ := n.control.Log(ctx, control.Ref{Repo: repoName, Issue: task.Issue}, false)
		for ; n.told[task.Issue] < len(story); n.told[task.Issue]++ {
			n.line(fmt.Sprint("Drover #", task.Issue), story[n.told[task.Issue]].Text)
		}
	}
	then()
}

func (n *narrator) line(who, what string) {
	fmt.Fprintf(n.out, "%5.1fs  %-12s %s\n", time.Since(n.started).Seconds(), who, text.Line(what))
}

func (n *narrator) say(who, what string) { n.inOrder(func() { n.line(who, what) }) }

func (n *narrator) show(title, body string) {
	n.inOrder(func() { fmt.Fprintf(n.out, "\n── %s ──\n%s\n", title, strings.TrimSpace(body)) })
}

// ServeHTTP takes the scripted agent's asides.
func (n *narrator) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	n.say(r.FormValue("who"), r.FormValue("what"))
}
