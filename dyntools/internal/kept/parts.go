package kept

import (
	"bytes"
	"io"

	"github.com/toolsidecar/toolsidecar/persist"
)

// partWriter stores a text of any length within a limit. The first part takes half of the
// limit, and stays. Each later one takes a sixteenth, and the oldest of those makes room.
type partWriter struct {
	store persist.Outputs
	id    string
	limit int64

	parts  []extent
	last   io.WriteCloser // It adds to the last of parts, unless it is nil.
	end    persist.OutputPlace
	stored int64
}

// extent is where a part lies in the text.
type extent struct {
	start persist.OutputPlace
	size  int64
}

// resume goes on after the parts that the output has, if an earlier run of its job left any.
func (w *partWriter) resume() error {
	text, err := Open(w.store, w.id)
	if err != nil {
		return err
	}
	defer text.Close()
	for _, part := range text.parts {
		w.parts = append(w.parts, extent{start: part.Start, size: part.Size})
		w.stored += part.Size
	}
	w.end, err = text.endPlace()
	return err
}

func (w *partWriter) write(text []byte) error {
	for len(text) > 0 {
		room, err := w.openLast()
		if err != nil {
			return err
		}
		piece := text[:min(int64(len(text)), room)]
		w.makeRoom(int64(len(piece)))
		n, err := w.last.Write(piece)
		w.parts[len(w.parts)-1].size += int64(n)
		w.stored += int64(n)
		w.end.Bytes += int64(n)
		w.end.Newlines += countNewlines(piece[:n])
		if err != nil {
			return err
		}
		text = text[n:]
	}
	return nil
}

// openLast opens a part that has room, and returns how much.
func (w *partWriter) openLast() (room int64, err error) {
	if w.room() <= 0 {
		if err := w.close(); err != nil {
			return 0, err
		}
		w.parts = append(w.parts, extent{start: w.end})
	}
	if w.last == nil {
		w.last, err = w.store.AppendOutput(w.id, w.parts[len(w.parts)-1].start)
	}
	return w.room(), err
}

// room returns how many more bytes the last part takes.
func (w *partWriter) room() int64 {
	switch len(w.parts) {
	case 0:
		return 0
	case 1:
		return max(w.limit/2, 1) - w.parts[0].size
	}
	return max(w.limit/16, 1) - w.parts[len(w.parts)-1].size
}

// makeRoom removes parts from the middle until size more bytes are within the limit.
func (w *partWriter) makeRoom(size int64) {
	for w.stored+size > w.limit && len(w.parts) > 2 {
		if w.store.RemoveOutputPart(w.id, w.parts[1].start) != nil {
			return // The next write tries again.
		}
		w.stored -= w.parts[1].size
		w.parts = append(w.parts[:1], w.parts[2:]...)
	}
}

func (w *partWriter) close() error {
	if w.last == nil {
		return nil
	}
	err := w.last.Close()
	w.last = nil
	return err
}

// remove takes back all that was written.
func (w *partWriter) remove() {
	for _, part := range w.parts {
		_ = w.store.RemoveOutputPart(w.id, part.start) // A sweep takes what is left.
	}
}

func countNewlines(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }
