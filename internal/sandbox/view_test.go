package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestRemedyFollowsTheKernelsSettings(t *testing.T) {
	for setting, want := range map[string]string{
		"kernel/apparmor_restrict_unprivileged_userns=1": "profile bwrap /usr/bin/bwrap flags=(unconfined)",
		"kernel/unprivileged_userns_clone=0":             "unprivileged_userns_clone=1",
		"user/max_user_namespaces=0":                     "max_user_namespaces=15000",
		"kernel/apparmor_restrict_unprivileged_userns=0": "in a container",
	} {
		name, value, _ := strings.Cut(setting, "=")
		if got := remedy(fstest.MapFS{name: {Data: []byte(value + "\n")}}, "/usr/bin/bwrap"); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q in it", setting, got, want)
		}
	}
}

func TestPrivateFilesAreThoseThatNotEveryoneReads(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(
		os.WriteFile(dir+"/hosts", nil, 0o600), os.WriteFile(dir+"/shadow", nil, 0o640),
		os.Mkdir(dir+"/keys", 0o700), os.WriteFile(dir+"/keys/key", nil, 0o600),
		os.Chmod(dir, 0o755), os.Chmod(dir+"/hosts", 0o644))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := privateFiles(dir), []string{filepath.Join(dir, "keys"), filepath.Join(dir, "shadow")}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSeatbeltProfileOrdersAndQuotesPaths(t *testing.T) {
	v := view{rules: []rule{{path: `/a/d/x") (allow default`, access: writable}, {path: "/a/d", access: hidden}, {path: "/a", access: readOnly}}}
	v.simplify()
	want := `(allow file-read* (subpath "/a"))
(deny file-write* (subpath "/a"))
(deny file-read-data file-read-xattr file-write* network-outbound (subpath "/a/d"))
(allow file-read* file-write* network-bind network-outbound (subpath "/a/d/x\") (allow default"))
`
	if got := strings.TrimPrefix(seatbeltProfile(v), seatbeltBase); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
