package kept

import (
	"bytes"
	"cmp"
	"io"

	"github.com/toolsidecar/toolsidecar/persist"
)

// partWriter stores a text of any length within a limit. The first part takes half of the
// limit, and stays. The later ones are smaller, and the oldest of those makes room.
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
		if excess := w.excess(text); len(excess) > 0 {
			if err := w.skip(int64(len(excess)), countNewlines(excess)); err != nil {
				return err
			}
			text = text[len(excess):]
		}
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

// append writes the text of another output, with its gap.
func (w *partWriter) append(id string) error {
	text, err := Open(w.store, id)
	if err != nil {
		return err
	}
	defer text.Close()
	base := w.end
	for _, part := range text.parts {
		if gap := base.Bytes + part.Start.Bytes - w.end.Bytes; gap > 0 {
			err = w.skip(gap, base.Newlines+part.Start.Newlines-w.end.Newlines)
		}
		if err := cmp.Or(err, readPart(part, w.write)); err != nil {
			return err
		}
	}
	return nil
}

// excess returns the start of text that would only be written to make room for its end.
func (w *partWriter) excess(text []byte) []byte {
	if len(w.parts) == 0 || len(w.parts) == 1 && w.room() > 0 {
		return nil
	}
	fits := max(w.limit-w.parts[0].size, 1)
	return text[:max(int64(len(text))-fits, 0)]
}

// skip passes over a stretch of the text. All but the first part go too, so that there is one gap.
func (w *partWriter) skip(size, newlines int64) error {
	err := w.close()
	for len(w.parts) > 1 {
		if !w.removeOldest() {
			break
		}
	}
	w.end.Bytes += size
	w.end.Newlines += newlines
	return err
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
	if len(w.parts) == 0 {
		return 0
	}
	last := w.parts[len(w.parts)-1]
	switch {
	case last.start.Bytes+last.size < w.end.Bytes: // A gap follows it.
		return 0
	case len(w.parts) == 1:
		return max(w.limit/2, 1) - last.size
	}
	return w.laterSize() - last.size
}

// laterSize is the size of each part after the first. A small limit gets fewer parts, since each is a file.
func (w *partWriter) laterSize() int64 {
	const worthAFile = 64 << 10
	return max(w.limit/16, min(w.limit/8, worthAFile), 1)
}

// makeRoom removes parts from the middle until size more bytes are within the limit.
func (w *partWriter) makeRoom(size int64) {
	for w.stored+size > w.limit && len(w.parts) > 2 {
		if !w.removeOldest() {
			return
		}
	}
}

// removeOldest removes the part after the first. If it reports false, a later write tries again.
func (w *partWriter) removeOldest() bool {
	if w.store.RemoveOutputPart(w.id, w.parts[1].start) != nil {
		return false
	}
	w.stored -= w.parts[1].size
	w.parts = append(w.parts[:1], w.parts[2:]...)
	return true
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
