package mcptools

import (
	"maps"
	"sync"
)

// maxWarnings bounds the warnings that are remembered. Past it they are all forgotten, so one may come again.
const maxWarnings = 4096

// warnings remembers which have been given. Its zero value is ready for use.
type warnings struct {
	mu    sync.Mutex // is held while a warning is given
	given map[string]bool
	// inherited are those of the config before a reload. One that does not come up again is not
	// handed on, so a fault that was mended and is made anew gets a new warning.
	inherited map[string]bool
}

// once calls give, unless the text has been given.
func (w *warnings) once(text string, give func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.given[text] {
		return
	}
	if w.given == nil || len(w.given) > maxWarnings {
		w.given = map[string]bool{}
	}
	w.given[text] = true
	if !w.inherited[text] {
		give()
	}
}

// inherit must be called before the first warning.
func (w *warnings) inherit(before *warnings) {
	before.mu.Lock()
	defer before.mu.Unlock()
	w.inherited = maps.Clone(before.given)
}
