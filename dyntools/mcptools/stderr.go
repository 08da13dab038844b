package mcptools

import (
	"slices"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

const (
	// maxReason is how much of a server's own words an error quotes.
	maxReason = 2000
	// maxBuffered is how much of those words is read. It is far more than is quoted,
	// because a secret must be whole to be masked, and so masking comes before the cut.
	maxBuffered = 64 << 10
)

// stderrTail keeps the end of a program's stderr.
type stderrTail struct {
	secrets *dyntools.Secrets

	mu      sync.Mutex
	text    []byte
	dropped bool
}

// Write never fails.
func (t *stderrTail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if len(t.text) > 2*maxBuffered {
		t.text = slices.Delete(t.text, 0, len(t.text)-maxBuffered)
		t.dropped = true
	}
	return len(p), nil
}

// reason returns a clause for the end of an error, or "" if there was no output.
func (t *stderrTail) reason() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(t.secrets.Mask(string(t.text)))
	if t.dropped { // The text may begin in the middle of a secret, which was then not masked.
		text = text[len(text)/2:]
	}
	if text == "" {
		return ""
	}
	return "; the end of its stderr: " + strings.ToValidUTF8(text[max(len(text)-maxReason, 0):], "")
}
