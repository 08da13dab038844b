package persist

import (
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// ListChildren reads the stored calls of a program that the sidecar runs.
type ListChildren struct {
	command
	Parent Digest

	// Children have only the start of their arguments and results. A malformed one is nil.
	Children []*Record
}

func (c *ListChildren) run(tx *transaction) error {
	tx.requireCurrent()
	c.Children = tx.children(c.Parent)
	return nil
}

// loadChildren reads the calls of a program that was cut off with no result of its own.
func (tx *transaction) loadChildren(r *Record) {
	if r.State == protocol.CallUnknown && r.Result == nil {
		r.Children = tx.children(r.Key)
	}
}

func (tx *transaction) children(parent Digest) (children []*Record) {
	for _, id := range tx.Children(parent) {
		child, err := tx.Call(id)
		tx.Skip(err)
		if child != nil {
			child.abridge()
		}
		children = append(children, child)
	}
	return children
}

// abridge keeps enough of a record to quote it, as all of a program's may not fit in memory.
func (r *Record) abridge() {
	const most = 1000
	r.Arguments = slices.Clone(r.Arguments[:min(len(r.Arguments), most)])
	if r.Result == nil {
		return
	}
	short := Result{Success: r.Result.Success, Own: r.Result.Own}
	short.Structured = slices.Clone(r.Result.Structured[:min(len(r.Result.Structured), most)])
	left := most
	for _, item := range r.Result.Items {
		text := item.URL()
		if item.Text != nil {
			text = *item.Text
		}
		if left > 0 {
			short.Items = append(short.Items, protocol.TextItem(strings.Clone(text[:min(len(text), left)])))
		}
		left -= len(text) + 1
	}
	r.Result = &short
}

// CheckProgram is refused as [protocol.InvalidInput] unless a program that a provider
// runs is open.
type CheckProgram struct {
	command
	ThreadID, CallID string
	// Complete also ends the program for good.
	Complete bool
}

func (c *CheckProgram) run(tx *transaction) error {
	tx.requireCurrent() // A write that is delayed may stop the program.
	if c.Complete {
		tx.Lock()
	}
	switch found, completed := tx.Program(c.ThreadID, c.CallID); {
	case !found:
		const unknown = "the program %q has not started in this thread, or was stopped"
		return protocol.Errorf(protocol.InvalidInput, unknown, c.CallID)
	case completed:
		return protocol.Errorf(protocol.InvalidInput, "the program %q has completed", c.CallID)
	case c.Complete:
		tx.CompleteProgram(c.ThreadID, c.CallID)
	}
	return nil
}
