// Package evidence keeps a sealed folder for each run. The seal is the digest of
// a manifest of the folder's files. It goes into the task's journal, which is
// itself a hash chain, so nothing in the folder can change unnoticed.
package evidence

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"drover/engine"
	"drover/store"
)

// The files of a sealed folder. Only Verdict is always there.
const (
	Contract   = "contract.json"
	Task       = "task.md"
	Diff       = "diff.patch"
	Receipts   = "receipts.json" // a list of run.Receipt
	Transcript = "transcript.txt"
	Dirty      = "dirty.txt"    // what was in the checkout before the run, and where it was kept
	Verdict    = "verdict.json" // the engine.RunResult, without its seal

	manifestFile = "manifest.json"
	draftPrefix  = ".draft-"
)

var (
	// ErrExpired means that a run has no folder. Verify tells expiry from removal.
	ErrExpired = errors.New("the evidence is no longer kept")
	// ErrAltered means that a file is not as it was sealed.
	ErrAltered = errors.New("altered")
	// ErrRemoved means that a sealed file is gone from its folder.
	ErrRemoved = errors.New("removed")
)

// Archive is the folder that holds every run's evidence.
type Archive string

type manifest struct {
	Run      string
	Task     engine.Key
	Previous string            `json:",omitzero"` // the seal of the task's run before
	Files    map[string]string // digests by name
}

// Seal writes a run's evidence and returns its result with the seal. Empty files
// are left out. If the run was sealed before, that result is returned instead.
func (a Archive) Seal(task engine.Task, result engine.RunResult, files map[string][]byte) (engine.RunResult, error) {
	verdict, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return result, err
	}
	all := map[string][]byte{}
	maps.Copy(all, files)
	maps.DeleteFunc(all, func(_ string, data []byte) bool { return len(data) == 0 })
	all[Verdict] = verdict

	m := manifest{Run: result.Run, Task: task.Key, Files: map[string]string{}}
	if n := len(task.Runs); n > 0 {
		m.Previous = task.Runs[n-1].Seal
	}
	for name, data := range all {
		m.Files[name] = store.Digest(data)
	}
	if all[manifestFile], err = json.MarshalIndent(m, "", "  "); err != nil {
		return result, err
	}
	if err := a.write(result.Run, all); err != nil && !errors.Is(err, fs.ErrExist) {
		return result, fmt.Errorf("sealing the evidence: %w", err)
	}
	return a.Result(result.Run)
}

// write makes the folder appear whole and on disk. A rename cannot replace a
// folder that holds files, so only the first writer succeeds.
func (a Archive) write(run string, files map[string][]byte) error {
	if err := os.MkdirAll(string(a), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(string(a), draftPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)

	var g errgroup.Group
	for name, data := range files {
		g.Go(func() error {
			f, err := os.OpenFile(filepath.Join(draft, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
			if err != nil {
				return err
			}
			_, err = f.Write(data)
			return errors.Join(err, f.Sync(), f.Close())
		})
	}
	if err := errors.Join(g.Wait(), syncDir(draft)); err != nil {
		return err
	}
	if err := os.Rename(draft, a.Dir(run)); err != nil {
		return err
	}
	return syncDir(string(a))
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Dir returns a run's folder.
func (a Archive) Dir(run string) string {
	return filepath.Join(string(a), filepath.Base(filepath.Clean("/"+run)))
}

// Result returns the result with which a run was sealed, or ErrExpired.
func (a Archive) Result(run string) (result engine.RunResult, err error) {
	m, seal, err := a.manifest(run, "")
	if err != nil {
		return result, err
	}
	data, err := a.read(run, Verdict, m.Files[Verdict])
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(data, &result)
	result.Seal = seal
	return result, err
}

// Read returns a file of a run as it was sealed, which is nothing if the run left none.
func (a Archive) Read(run, seal, name string) ([]byte, error) {
	if seal == "" {
		return nil, ErrExpired
	}
	m, _, err := a.manifest(run, seal)
	if err != nil || m.Files[name] == "" {
		return nil, err
	}
	return a.read(run, name, m.Files[name])
}

// manifest returns a run's manifest and its digest, which must be seal if that is given.
func (a Archive) manifest(run, seal string) (m manifest, digest string, err error) {
	if _, err := os.Stat(a.Dir(run)); errors.Is(err, fs.ErrNotExist) {
		return m, "", ErrExpired
	}
	data, err := a.read(run, manifestFile, seal)
	if err != nil {
		return m, "", err
	}
	if json.Unmarshal(data, &m) != nil || m.Run != run {
		return m, "", fmt.Errorf("%s was %w", manifestFile, ErrAltered)
	}
	return m, store.Digest(data), nil
}

func (a Archive) read(run, name, digest string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(a.Dir(run), name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s was %w", name, ErrRemoved)
	case err != nil:
		return nil, err
	case digest != "" && store.Digest(data) != digest:
		return nil, fmt.Errorf("%s was %w", name, ErrAltered)
	}
	return data, nil
}
