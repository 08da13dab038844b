package mcptools

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// views are those of one server. Their lock is taken after the toolset's, and is never held while the
// runtime is given tools: that may run code which opens or closes another view.
type views struct {
	// front is the view that gets the server's warnings and notices: the last to have been put to use.
	front atomic.Pointer[view]
	// warned has the warnings about the server, as opposed to a view's tools.
	warned warnings

	viewsMu sync.Mutex
	open    []*view
	shown   *shownListing // nil until there are tools to serve
}

// shownListing is the listing of which the views' tools are made.
type shownListing struct {
	listing
	// current says that it was the server's present list.
	current bool
}

// attach adds a view, with the tools that are known. It reports false if the server is stopping.
func (t *toolset) attach(v *view) bool {
	t.viewsMu.Lock()
	defer t.viewsMu.Unlock()
	if t.ctx.Err() != nil {
		return false
	}
	v.toolset = t
	v.guard = t.newRelay("notifications", v.config.Defaults)
	t.open = append(t.open, v)
	if front := t.front.Load(); front != nil {
		v.warned.inherit(&front.warned)
	}
	t.front.CompareAndSwap(nil, v)
	if t.shown != nil {
		v.buildLocked(*t.shown, t.front.Load().remotes)
	} else {
		v.about.Store(&protocol.MCPServer{Name: t.Name, Instructions: t.cachedInstructions, Roots: t.Roots})
	}
	return true
}

// detach removes a view, and reports whether that was the last.
func (t *toolset) detach(v *view) (last bool) {
	t.endView(v)
	t.viewsMu.Lock()
	defer t.viewsMu.Unlock()
	t.open = slices.DeleteFunc(t.open, func(other *view) bool { return other == v })
	if len(t.open) > 0 {
		t.front.CompareAndSwap(v, t.open[len(t.open)-1])
	}
	return len(t.open) == 0
}

// beginView has a view's tools given to update from now on.
func (t *toolset) beginView(v *view, update func([]*dyntools.Tool)) {
	t.viewsMu.Lock()
	defer t.viewsMu.Unlock()
	if v.ending {
		return
	}
	v.update = update
	if slices.Index(t.open, v) > slices.Index(t.open, t.front.Load()) {
		t.front.Store(v)
	}
}

// endView undoes beginView. If no view is left in use, it begins to stop the server.
func (t *toolset) endView(v *view) {
	t.viewsMu.Lock()
	defer t.viewsMu.Unlock()
	v.update = nil
	v.ending = true
	if !slices.ContainsFunc(t.open, func(other *view) bool { return !other.ending }) {
		t.stop(errClosed)
	}
}

// show makes each view's tools of a listing.
func (t *toolset) show(known listing, current bool) {
	t.viewsMu.Lock()
	defer t.viewsMu.Unlock()
	t.shown = &shownListing{known, current}
	for _, v := range t.open {
		v.buildLocked(*t.shown, v.remotes)
	}
}

// updateLocked gives the runtime the tools of each view. The toolset's lock keeps the updates in order.
func (t *toolset) updateLocked() {
	t.viewsMu.Lock()
	open := slices.Clone(t.open)
	t.viewsMu.Unlock()
	for _, v := range open {
		v.publish()
	}
}

// publish gives the runtime the view's tools, if it watches them.
func (v *view) publish() {
	v.toolset.viewsMu.Lock()
	update := v.update
	tools := v.allToolsLocked()
	v.toolset.viewsMu.Unlock()
	if update != nil {
		update(tools)
	}
}

func (v *view) allTools() []*dyntools.Tool {
	v.toolset.viewsMu.Lock()
	defer v.toolset.viewsMu.Unlock()
	return v.allToolsLocked()
}
