package dyntools

import (
	"crypto/rand"
	"strings"
	"sync"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// callTag is what the ids of a call's job and of its kept output have in common. Most calls
// have neither, so it is made up when it is first needed.
type callTag struct {
	once sync.Once
	text string
}

func (t *callTag) get() string {
	t.once.Do(func() { t.text = strings.ToLower(rand.Text()[:12]) }) // These are 60 random bits.
	return t.text
}

// inherit takes the tag from a stored call's job, if it has one. It must come before any other use.
func (t *callTag) inherit(job string) {
	if job != "" {
		t.once.Do(func() { t.text = strings.TrimPrefix(job, protocol.JobPrefix) })
	}
}

func (t *callTag) jobID() string    { return protocol.JobPrefix + t.get() }
func (t *callTag) outputID() string { return protocol.OutputPrefix + t.get() }
