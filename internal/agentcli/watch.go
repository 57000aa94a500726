package agentcli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

const (
	// startFile holds the size that each kept session file had at the launch.
	startFile = "drover-start.json"
	// eventsFile is where the hooks that Drover installs append their input.
	eventsFile  = "drover-events.jsonl"
	appendEvent = `{ cat; echo; } >>"$HOME/` + eventsFile + `"`

	// These bound what an agent can make one look at its files cost.
	maxRecord = 4 << 20
	maxRead   = 256 << 20
	maxFiles  = 256
	maxCalls  = 100_000
)

// source is a kind of file, in the config folder, to which an agent appends
// records. They are the same with a terminal as without.
type source struct {
	pattern string
	end     string // of a record; a newline if empty
	// read takes in a record, and reports whether it shows the agent at work.
	read func(t *tally, file string, record []byte) (active bool)
	// recall, if set, is given the records that were there before the launch.
	recall func(t *tally, record []byte)
}

// markStart records where this launch's part of each file begins.
func (h *home) markStart(sources []source) {
	sizes := map[string]int64{}
	for _, s := range sources {
		for _, name := range s.files(h.root) {
			if info, err := h.root.Stat(name); err == nil {
				sizes[name] = info.Size()
			}
		}
	}
	h.writeJSON(startFile, sizes)
}

func (s source) files(root *os.Root) []string {
	names, _ := fs.Glob(agentFS{root}, s.pattern) // the patterns are constants
	return names[max(0, len(names)-maxFiles):]
}

// agentFS opens files that an agent controls. No link leads out of it, and a
// pipe does not block.
type agentFS struct{ root *os.Root }

func (a agentFS) Open(name string) (fs.File, error) { return a.open(name) }

func (a agentFS) open(name string) (*os.File, error) {
	return a.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// Watcher follows one run's reports. It is not safe for concurrent use.
type Watcher struct {
	dir          string
	sources      []source
	tally        tally
	starts, read map[string]int64 // offsets by file
	lastActivity time.Time
}

// Watch follows a prepared launch. A new Watcher, as after a restart, reads
// the run from its beginning. It does not need HostEnv.
func (a Agent) Watch(l Launch) *Watcher {
	return &Watcher{
		dir:     l.ConfigDir,
		sources: a.adapter.sources(),
		tally:   tally{session: l.Resume, calls: map[string]Usage{}},
		read:    map[string]int64{},
	}
}

// Status reads what was reported since the last call and returns the whole
// picture. When nothing was, it costs a few system calls.
func (w *Watcher) Status() (Status, error) {
	err := w.catchUp()
	status := w.tally.status(time.Now())
	status.LastActivity = w.lastActivity
	return status, err
}

func (w *Watcher) catchUp() error {
	if len(w.sources) == 0 {
		return nil
	}
	root, err := os.OpenRoot(w.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the agent's reports: %w", err)
	}
	defer root.Close()
	if w.starts == nil {
		withFile(root, startFile, func(f *os.File, _ fs.FileInfo) {
			data, _ := io.ReadAll(io.LimitReader(f, maxRecord))
			w.starts = decode[map[string]int64](data)
		})
	}
	for _, s := range w.sources {
		for _, name := range s.files(root) {
			withFile(root, name, func(f *os.File, info fs.FileInfo) { w.follow(s, name, f, info) })
		}
	}
	return nil
}

// withFile calls use if name is a plain file. Anything else is the agent's
// doing, and means only that there is no report.
func withFile(root *os.Root, name string, use func(*os.File, fs.FileInfo)) {
	f, err := agentFS{root}.open(name)
	if err != nil {
		return
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		use(f, info)
	}
}

// follow passes on a file's new records, and leaves an unfinished one for later.
func (w *Watcher) follow(s source, name string, f *os.File, info fs.FileInfo) {
	end := []byte(cmp.Or(s.end, "\n"))
	offset := w.read[name]
	if s.recall == nil {
		offset = max(offset, w.starts[name])
	}
	for stop := offset + min(info.Size()-offset, maxRead); offset < stop; {
		chunk := make([]byte, min(info.Size()-offset, maxRecord))
		n, _ := f.ReadAt(chunk, offset) // a file that has shrunk gives less
		whole := bytes.LastIndex(chunk[:n], end)
		if whole < 0 {
			if n < maxRecord {
				break
			}
			offset += maxRecord // the rest of this record will not decode
			continue
		}
		for record := range bytes.SplitAfterSeq(chunk[:whole+len(end)], end) {
			if offset < w.starts[name] {
				s.recall(&w.tally, record)
			} else if len(w.tally.calls) < maxCalls && s.read(&w.tally, name, record) {
				w.noteActivity(info.ModTime())
			}
			offset += int64(len(record))
		}
	}
	w.read[name] = offset
}

func (w *Watcher) noteActivity(at time.Time) {
	if now := time.Now(); at.After(now) {
		at = now // a date in the future would hold off the watchdog
	}
	if at.After(w.lastActivity) {
		w.lastActivity = at
	}
}

// hook is how Claude Code's and Gemini CLI's settings name a hook's command.
func hook(command string) []object {
	return []object{{"hooks": []object{{"type": "command", "command": command}}}}
}

// readHook reads the input of a hook, as appendEvent saved it.
func readHook(t *tally, _ string, record []byte) bool {
	event := decode[struct {
		Session string `json:"session_id"`
		Name    string `json:"hook_event_name"`
	}](record)
	t.start(event.Session)
	switch event.Name {
	case "UserPromptSubmit", "BeforeAgent":
		t.stopped = false
	case "Stop", "AfterAgent":
		t.stopped = true
	}
	return event.Name != ""
}
