package proxy

import (
	"fmt"
	"regexp"
	"sync"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const tailBytes = 8 << 10

// tail keeps the end of what would scribble over the UI.
type tail struct {
	mu    sync.Mutex
	kept  []byte
	noted bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-tailBytes):]
	return len(p), nil
}

// note adds a failure, which makes the tail worth showing.
func (t *tail) note(text string) {
	fmt.Fprint(t, text)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noted = true
}

func (t *tail) text() (text string, noted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return protocol.Printable(regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(string(t.kept), "")), t.noted // Codex colours its log
}
