package mcptools

import (
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

const (
	// maxReason is how much of a server's own words an error quotes.
	maxReason = 2000
	// maxHeld is how much is held for that, so that a secret is masked whole
	// before the cut.
	maxHeld = 64 << 10
)

// tail keeps the end of a program's stderr.
type tail struct {
	secrets *dyntools.Secrets

	mu      sync.Mutex
	text    []byte
	dropped bool
}

// Write never fails.
func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > 2*maxHeld {
		t.text, t.dropped = t.text[:copy(t.text, t.text[len(t.text)-maxHeld:])], true
	}
	return len(p), nil
}

// reason returns a clause for the end of an error, or nothing.
func (t *tail) reason() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(t.secrets.Mask(string(t.text)))
	if t.dropped { // it may begin within a secret
		text = text[len(text)/2:]
	}
	if text == "" {
		return ""
	}
	return "; the end of its stderr: " + strings.ToValidUTF8(text[max(len(text)-maxReason, 0):], "")
}
