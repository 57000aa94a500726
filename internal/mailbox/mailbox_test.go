package mailbox

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"drover/internal/run"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newBox(t testing.TB) Box {
	b := Box(t.TempDir())
	must(t, b.Create(Terms{}))
	return b
}

func write(path, content string) error { return os.WriteFile(path, []byte(content), 0o600) }

func TestOnlyPlainBoundedFilesAreRead(t *testing.T) {
	private := filepath.Join(t.TempDir(), "private")
	must(t, write(private, "{}"))
	for name, place := range map[string]func(path string) error{
		"link":      func(path string) error { return os.Symlink(private, path) },
		"hard link": func(path string) error { return os.Link(private, path) },
		"pipe":      func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"folder":    func(path string) error { return os.Mkdir(path, 0o700) },
		"huge":      func(path string) error { return errors.Join(write(path, "{}"), os.Truncate(path, MaxBundle+1)) },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t)
			must(t, errors.Join(place(b.requestFile(1)), write(b.requestFile(2), `{"Tree":"x"}`), place(b.bundleFile(2))))
			for n := 1; n <= 2; n++ {
				_, _, err := b.Read(n)
				if err == nil || !strings.Contains(err.Error(), "not a plain file") && !strings.Contains(err.Error(), "the limit is") {
					t.Errorf("request %d: got %v, want a refusal", n, err)
				}
			}
		})
	}
}

func TestABundleThatGrowsIsReadAsItWas(t *testing.T) {
	b := newBox(t)
	must(t, errors.Join(write(b.requestFile(1), `{"Tree":"x"}`), write(b.bundleFile(1), "small")))
	_, bundle, err := b.Read(1)
	must(t, err)
	defer bundle.Close()
	must(t, os.Truncate(b.bundleFile(1), 1<<20))
	if data, err := io.ReadAll(bundle); string(data) != "small" || err != nil {
		t.Errorf("read %d bytes, %v", len(data), err)
	}
}

func TestARepeatedSendJoinsOnlyTheSameUnseenRequest(t *testing.T) {
	b := newBox(t)
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for _, title := range []string{"one", "one", "two"} {
		if _, err := b.Send(interrupted, run.Request{Title: title}, Parcel{}); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	for _, want := range []string{"one", "two"} {
		n, _ := b.Pending()
		req, _, err := b.Read(n)
		must(t, errors.Join(err, b.Reply(n, run.Reply{Text: "to " + req.Title})))
		if req.Title != want {
			t.Errorf("request %d is %q, want %q", n, req.Title, want)
		}
	}
	if reply, err := b.Send(interrupted, run.Request{Title: "two"}, Parcel{}); reply.Text != "to two" || err != nil {
		t.Errorf("the reply that was missed: %+v, %v", reply, err)
	}
	if _, err := b.Send(interrupted, run.Request{Title: "two"}, Parcel{}); err == nil {
		t.Error("a reply was given twice")
	}
	if n, arrived := b.Pending(); n != 3 || !arrived {
		t.Errorf("pending: %d, %t", n, arrived)
	}
}

func TestAnOversizedRequestIsRefusedBeforeItIsSent(t *testing.T) {
	b := newBox(t)
	_, err := b.Send(t.Context(), run.Request{Summary: strings.Repeat("x", MaxRequest)}, Parcel{})
	if _, arrived := b.Pending(); arrived || err == nil || !strings.Contains(err.Error(), "shorten") {
		t.Errorf("arrived: %t, %v", arrived, err)
	}
}

// FuzzRead checks that whatever a request says, the host reads no bundle but the
// request's own, and that only the host's reply settles it.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		``, `null`, `{}`, `[]`, `{}{}`, `{"Tree":"../replies/terms.json"}`, `{"Answer":"accepted"}`, `{"Evidence":{"x":"y"}}`,
		`{"Verdict":"approve","Findings":[{"Path":"a","Line":1}],"Evidence":{"1":"y"},"Acks":[1],"Tree":"t"}`,
	} {
		f.Add(seed)
	}
	b := newBox(f)
	must(f, write(b.bundleFile(1), "own"))
	f.Fuzz(func(t *testing.T, content string) {
		must(t, write(b.requestFile(1), content))
		_, bundle, err := b.Read(1)
		if err == nil && !strings.HasPrefix(content, "{") {
			t.Errorf("%q passed as a request", content)
		}
		if bundle != nil {
			defer bundle.Close()
			if data, _ := io.ReadAll(bundle); err != nil || string(data) != "own" {
				t.Errorf("read the bundle %q, %v", data, err)
			}
		}
		if n, arrived := b.Pending(); n != 1 || !arrived {
			t.Errorf("pending: %d, %t", n, arrived)
		}
	})
}
