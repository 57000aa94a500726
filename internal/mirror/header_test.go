package mirror

import (
	"bufio"
	"strings"
	"testing"
)

func FuzzReadHeader(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add(bundleSignature + "-" + id + " subject\n" + id + " refs/drover/snapshot\n\nPACK")
	f.Add(bundleSignature + " \n-\n")
	f.Fuzz(func(t *testing.T, bundle string) {
		refs, _ := readHeader(bufio.NewReader(strings.NewReader(bundle)))
		for _, id := range refs {
			if !objectID.MatchString(id) {
				t.Errorf("%q passed as a commit", id)
			}
		}
	})
}
