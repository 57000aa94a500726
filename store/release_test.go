package store

import (
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"drover/engine"
)

// Each release adds a store to testdata, and never changes an earlier one:
//
//	go test ./e2e -run WriteStoreFixture -release VERSION
func TestStoresOfAllReleasesOpenWhole(t *testing.T) {
	fixtures := must(filepath.Glob("testdata/*.db.gz"))
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			packed, path := must(os.Open(fixture)), filepath.Join(t.TempDir(), "drover.db")
			defer packed.Close()
			check(os.WriteFile(path, must(io.ReadAll(must(gzip.NewReader(packed)))), 0o600))
			s := openAt(t, path)
			hasItsWork(t, s)
			losesNoField(t, s)
		})
	}
}

func hasItsWork(t *testing.T, s *Store) {
	ctx := t.Context()
	tasks, phases, expired := must(s.Tasks(ctx, Filter{})), map[engine.Phase]bool{}, 0
	for _, task := range tasks {
		phases[task.Phase] = true
		check(s.VerifyJournal(ctx, task.Key))
		must(s.Journal(ctx, task.Key))
		must(s.Blob(ctx, task.Approval.Body))
		keeps(t, "a workflow", must(s.Blob(ctx, task.Workflow)), must(s.Workflow(ctx, task.Workflow)))
		if !must(s.Expiry(ctx, task.Key)).At.IsZero() {
			expired++
			continue
		}
		for _, r := range task.Runs {
			var contract struct{ Files map[string]string }
			check(json.Unmarshal(must(s.Contract(ctx, r.Run)), &contract))
			for _, digest := range contract.Files {
				must(s.File(ctx, task.Key, digest))
			}
		}
	}
	backlog, mail := must(s.Backlog(ctx)), 0
	for _, key := range backlog.Busy {
		mail += len(must(s.Inbox(ctx, key)))
	}
	if lessons := len(must(s.Lessons(ctx, 0))); len(phases) < 5 || mail == 0 || len(backlog.Effects) < 2 || expired == 0 || lessons == 0 {
		t.Errorf("phases %v, %d pieces of mail, %d effects, %d expired tasks and %d lessons", phases, mail, len(backlog.Effects), expired, lessons)
	}
	must(s.Rebuild(ctx))
	equal(t, "the rebuilt tasks", must(s.Tasks(ctx, Filter{})), tasks)
}

// losesNoField finds a field that was renamed or removed with no migration, which JSON passes over.
func losesNoField(t *testing.T, s *Store) {
	event := func(kind, body string) any { return must(events.decode(kind, body)) }
	for query, decode := range map[string]func(kind, body string) any{
		`SELECT kind, event FROM journal`:  event,
		`SELECT kind, event FROM inbox`:    event,
		`SELECT kind, effect FROM effects`: func(kind, body string) any { return must(effects.decode(kind, body)) },
		fmt.Sprintf(`SELECT 'Task', task FROM journal WHERE version = %d`, entryVersion): func(_, body string) any {
			return must(decodeTask(entryVersion, []byte(body)))
		},
	} {
		check(each(t.Context(), s.reader, func(rows *sql.Rows) error {
			var kind, body string
			err := rows.Scan(&kind, &body)
			keeps(t, kind, []byte(body), decode(kind, body))
			return err
		}, query))
	}
}

// keeps checks that a decoded value still holds all that was stored.
func keeps(t *testing.T, what string, stored []byte, decoded any) {
	var was, is any
	check(json.Unmarshal(stored, &was))
	check(json.Unmarshal(must(json.Marshal(decoded)), &is))
	if path := lost(what, was, is); path != "" {
		t.Fatalf("%s is lost or changed", path)
	}
}

func lost(path string, was, is any) string {
	switch was := was.(type) {
	case map[string]any:
		fields, _ := is.(map[string]any)
		for name, value := range was {
			if path := lost(path+"."+name, value, fields[name]); path != "" {
				return path
			}
		}
	case []any:
		items, _ := is.([]any)
		items = append(items, make([]any, len(was))...)
		for i, value := range was {
			if path := lost(path+"[]", value, items[i]); path != "" {
				return path
			}
		}
	default:
		if was != nil && was != is && (is != nil || !reflect.ValueOf(was).IsZero()) {
			return path
		}
	}
	return ""
}
