package e2e

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"

	"drover/herdr/herdrtest"
	"drover/internal/config"
	"drover/internal/rig"
)

func TestBadDayOnTheHost(t *testing.T) {
	t.Parallel()
	atOnce(t, map[string]func(*testing.T){
		"herdr is killed": func(t *testing.T) {
			herdr := herdrtest.Start(t)
			s := newStage(t, rig.Options{Workflow: unreviewed(""), Config: map[string]any{"backend": "herdr"}, Env: []string{"HERDR_SOCKET_PATH=" + herdr.Socket}}).begin()
			agent := s.next("implementer")
			agent.Write("begun.txt", "begun")
			herdr.Stop()
			s.gone(agent)
			s.held("having trouble")
			herdr.Restart()
			s.pass(s.through("implementer"))
			if got, _ := s.Repo.File(s.lands().Commit, "begun.txt"); got != "begun" {
				t.Error("the first run's work was lost")
			}
		},
		"the mirror is corrupt": func(t *testing.T) {
			s := newStage(t, rig.Options{Workflow: unreviewed("")}).begin()
			pull := s.awaitingCI()
			packs, _ := filepath.Glob(filepath.Join(config.Home(s.Home).Mirror(s.Repo.ID), "objects/pack/*.pack"))
			for _, pack := range packs {
				must(t, errors.Join(os.Remove(pack), os.WriteFile(pack, bytes.Repeat([]byte("rot"), 100), 0o400)))
			}
			s.pass(pull)
			s.lands()
			next := s.begin()
			next.pass(next.through("implementer"))
			next.lands()
			contains(t, "the log", s.Log(), "rebuilt a damaged mirror")
		},
		"the store is from a newer version": func(t *testing.T) {
			w := start(t, rig.Options{})
			w.Stop(syscall.SIGTERM)
			path := config.Home(w.Home).Store()
			db, err := sql.Open("sqlite", path)
			must(t, err)
			_, err = db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`)
			must(t, errors.Join(err, db.Close()))
			before, err := os.ReadFile(path)
			must(t, err)
			for _, command := range []string{"serve", "rebuild"} {
				out, err := w.Command(w.ctx, command).CombinedOutput()
				contains(t, "drover "+command, string(out), "a newer Drover wrote this store")
				if after, _ := os.ReadFile(path); err == nil || !bytes.Equal(before, after) {
					t.Errorf("drover %s ended with %v, or changed the store", command, err)
				}
			}
		},
	})
}
