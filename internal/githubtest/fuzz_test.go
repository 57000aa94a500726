package githubtest

import (
	"bytes"
	"testing"
)

func FuzzParsePush(f *testing.F) {
	f.Add([]byte(flushPacket))
	f.Add([]byte("0003"))
	f.Add([]byte(packet("%s %s refs/heads/a\x00atomic", zeroSHA, emptyTree) + flushPacket + "PACK"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, _, pack, err := parsePush(body); err == nil && !bytes.HasSuffix(body, append([]byte(flushPacket), pack...)) {
			t.Errorf("the pack %q does not follow a flush packet", pack)
		}
	})
}
