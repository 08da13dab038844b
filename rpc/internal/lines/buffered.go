package lines

import "bytes"

// HasLine reports whether a whole line has been received and not yet returned.
func (r *Reader) HasLine() bool {
	buffered, _ := r.in.Peek(r.in.Buffered()) // it reads nothing, and so cannot fail
	return bytes.IndexByte(buffered, '\n') >= 0
}
