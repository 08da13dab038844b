// Package kept keeps the long texts of calls, and reads them back.
//
// A [Log] collects what a call prints, and stores it once it is long. A [Text] is what has been
// stored so far, and a [Query] picks a page of it for a model. [LastLine] reports how a
// command is getting on.
package kept

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Long is the size in bytes past which a text is kept. A page has fewer.
const Long = 10_000

// MiddleLost says why an output that is over its limit is not whole.
const MiddleLost = "it is over the limit, so only its start and its end are"

// Place says where outputs are kept, and how much of them.
type Place struct {
	Store persist.Outputs
	Queue *persist.Queue
	// Limit is for one output, and Total for all.
	Limit, Total int64
}

// output is the stored side of a [Log]: its parts and its record. After a fault it only
// counts what it is given, since a call must not fail for want of room for its output.
type output struct {
	place  Place
	record persist.Output
	parts  partWriter
	fault  error
	// release ends the hold that keeps the parts until they have a record.
	release  func()
	recorded atomic.Bool
	nextSave int64 // The record is saved again when this much is stored.
}

func newOutput(place Place, record persist.Output) *output {
	o := &output{place: place, record: record, release: func() {}}
	o.parts = partWriter{store: place.Store, id: record.ID, limit: min(place.Limit, place.Total)}
	release, err := place.Store.HoldOutputs()
	if err != nil {
		o.fault = err
		return o
	}
	o.release = sync.OnceFunc(release)
	if record.Shared {
		o.fault = o.parts.resume()
		o.record.Size = o.parts.end.Bytes
	}
	return o
}

func (o *output) write(text []byte) {
	o.record.Size += int64(len(text))
	if o.fault == nil {
		o.fault = o.parts.write(text)
	}
}

// append adds all that another output was given. What that has lost is lost here too.
func (o *output) append(other *output) {
	o.record.Size += other.record.Size
	if o.fault == nil {
		o.fault = cmp.Or(o.parts.append(other.record.ID), other.fault)
	}
}

// saveGrowth lets the record follow the parts in steps, so that older outputs make room in time.
func (o *output) saveGrowth() {
	if o.parts.stored >= o.nextSave {
		o.saveGrowing()
	}
}

// saveGrowing does not wait for the commit. If that fails, the next save makes up for it.
func (o *output) saveGrowing() {
	const steps = 128
	o.nextSave = o.parts.stored + max(o.place.Total/steps, Long)
	o.place.Queue.Submit(o.save(true), func(err error) {
		if err == nil {
			o.recorded.Store(true)
			o.release()
		}
	})
}

func (o *output) save(growing bool) *persist.SaveOutput {
	record := o.record
	record.Stored = o.parts.stored
	record.Growing = growing
	return &persist.SaveOutput{Output: record, Total: o.place.Total}
}

// finish waits until any process can find the output, and says what became of it.
func (o *output) finish() *protocol.KeptOutput {
	defer o.release()
	o.fault = cmp.Or(o.fault, o.parts.close())
	err := <-o.place.Queue.Begin(o.save(false))
	kept := &protocol.KeptOutput{ID: o.record.ID, Size: o.record.Size}
	switch {
	case err != nil && !o.recorded.Load():
		o.parts.remove()
		kept.ID = ""
		kept.Lost = describe(cmp.Or(o.fault, err))
	case o.fault != nil && o.parts.stored == 0:
		kept.ID = ""
		kept.Lost = describe(o.fault)
	case o.fault != nil:
		kept.Lost = fmt.Sprintf("the rest was not kept after %d bytes (%s)", o.parts.end.Bytes, describe(o.fault))
	case o.parts.stored < o.record.Size:
		kept.Lost = MiddleLost
	}
	return kept
}

// abandon ends an output without waiting. A shared one stays, and any other is removed.
func (o *output) abandon() {
	_ = o.parts.close()
	var end persist.Command = o.save(false)
	if !o.record.Shared {
		o.parts.remove()
		end = &persist.DropOutput{ID: o.record.ID}
	}
	o.place.Queue.Submit(end, func(error) { o.release() })
}

// describe leaves out the path of a file, which is of no use to a model.
func describe(fault error) string {
	if onFile, ok := errors.AsType[*fs.PathError](fault); ok {
		fault = onFile.Err
	}
	return fault.Error()
}
