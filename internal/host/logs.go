package host

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"drover/internal/secrets"
	"drover/internal/text"
)

// How much is kept of what a run prints, in bytes.
const (
	maxTranscript = 4 << 20
	maxOutput     = 8 << 10
	maxScreen     = 4 << 10
)

// redact makes text fit to leave the host. Escape sequences go first, since one
// in the middle of a secret would hide it.
func (j job) redact(s string) string { return secrets.Redact(text.Terminal(s), j.Secrets(j.c)...) }

// readLog returns the redacted end of a file that need not exist.
func (j job) readLog(path string, limit int) (string, error) {
	data, err := readEnd(path, limit+maxOutput)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	// The extra that was read is cut after redaction, and half a secret with it.
	return text.Tail(j.redact(string(data)), limit), err
}

// readEnd returns up to limit bytes from a file's end, in whole lines where it has any.
func readEnd(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	skipped := max(info.Size()-int64(limit), 0)
	data, err := io.ReadAll(io.NewSectionReader(file, skipped, int64(limit)))
	if _, rest, _ := bytes.Cut(data, []byte("\n")); skipped > 0 && len(rest) > 0 {
		data = rest
	}
	return data, err
}

// lastOutput is when the run last printed, or zero.
func (j job) lastOutput() time.Time {
	info, err := os.Stat(j.folder().Output())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}
