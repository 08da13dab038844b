// Package lines reads and writes newline-delimited JSON in bounded memory.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
)

// ErrTooLong comes with the [Outline] of a line that is over the limit.
var ErrTooLong = errors.New("the line is too long")

// Reader splits a stream into lines.
type Reader struct {
	in    *bufio.Reader
	limit int
	long  []byte // serves each line of up to MaxLent bytes that is longer than the buffer of in
}

// MaxLent is the longest line that [Reader.Borrow] lends. A longer one is the caller's.
const MaxLent = 4 << 20

// NoLimit is a limit that no line reaches.
const NoLimit = math.MaxInt - len("\r")

// NewReader returns a Reader of lines of up to limit bytes, not counting their
// ends.
func NewReader(in io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(in, 64<<10), limit: limit}
}

// Reserve makes the room for long lines at once. Its pages cost nothing until
// they are used, and they double a small heap, so the collector runs half as often.
func (r *Reader) Reserve() { r.long = make([]byte, 0, MaxLent) }

// Next returns the next line without its LF or CR LF. The caller may keep it.
// The last line needs no end. A line over the limit is skipped without being
// held, and its outline is returned with [ErrTooLong].
func (r *Reader) Next() ([]byte, error) {
	line, lent, err := r.read()
	if lent {
		line = bytes.Clone(line)
	}
	return Trim(line), err
}

// Borrow is [Reader.Next] for a caller that passes lines on. The line keeps its
// end, and is valid until the next is read.
func (r *Reader) Borrow() ([]byte, error) {
	line, _, err := r.read()
	return line, err
}

// Trim returns a line without its LF or CR LF.
func Trim(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// read returns a line with its end, and whether it lies in one of the reader's buffers.
func (r *Reader) read() (line []byte, lent bool, err error) {
	var chunks [][]byte // what follows r.long
	r.long = r.long[:0]
	for size := 0; ; {
		line, err = r.in.ReadSlice('\n')
		size += len(line)
		more := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case err != nil && !more && (size == 0 || !errors.Is(err, io.EOF)):
			return nil, false, err
		case size > MaxLent:
			chunks = append(chunks, bytes.Clone(line))
		case more || size > len(line):
			r.long = append(r.long, line...)
			line = r.long
		}
		if more && size > r.limit+len("\r") {
			return r.skip(slices.Insert(chunks, 0, r.long)), false, ErrTooLong
		} else if more {
			continue
		}
		if chunks != nil {
			line = bytes.Join(slices.Insert(chunks, 0, r.long), nil)
		}
		if len(Trim(line)) > r.limit {
			outline, _ := Outline(line)
			return outline, false, ErrTooLong
		}
		return line, chunks == nil, nil
	}
}

// skip reads to the end of a line that began with the chunks, and outlines it.
func (r *Reader) skip(chunks [][]byte) []byte {
	var o outliner
	for _, chunk := range chunks {
		o.write(chunk)
	}
	for {
		chunk, err := r.in.ReadSlice('\n')
		o.write(chunk)
		if !errors.Is(err, bufio.ErrBufferFull) { // a failed read fails again
			return o.out
		}
	}
}
