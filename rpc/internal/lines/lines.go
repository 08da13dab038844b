// Package lines reads newline-delimited JSON in bounded memory.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// ErrTooLong comes with the [Outline] of a line that is over the limit.
var ErrTooLong = errors.New("the line is too long")

// Reader splits a stream into lines.
type Reader struct {
	in    *bufio.Reader
	limit int
}

// NewReader returns a Reader of lines of up to limit bytes, not counting their
// ends.
func NewReader(in io.Reader, limit int) *Reader {
	return &Reader{in: bufio.NewReaderSize(in, 64<<10), limit: limit}
}

// Next returns the next line without its LF or CR LF. The caller may keep it.
// The last line needs no end. A line over the limit is skipped without being
// held, and its outline is returned with [ErrTooLong].
func (r *Reader) Next() ([]byte, error) {
	var chunks [][]byte
	for size := 0; ; {
		chunk, err := r.in.ReadSlice('\n')
		size += len(chunk)
		if errors.Is(err, bufio.ErrBufferFull) {
			if chunks = append(chunks, bytes.Clone(chunk)); size > r.limit+len("\r") {
				return r.skip(chunks)
			}
			continue
		}
		if err != nil && (size == 0 || !errors.Is(err, io.EOF)) {
			return nil, err
		}
		line := bytes.TrimSuffix(bytes.TrimSuffix(bytes.Join(append(chunks, chunk), nil), []byte("\n")), []byte("\r"))
		if len(line) > r.limit {
			outline, _ := Outline(line)
			return outline, ErrTooLong
		}
		return line, nil
	}
}

// skip reads to the end of a line that began with the chunks.
func (r *Reader) skip(chunks [][]byte) ([]byte, error) {
	var o outliner
	for _, chunk := range chunks {
		o.write(chunk)
	}
	for {
		chunk, err := r.in.ReadSlice('\n')
		o.write(chunk)
		if !errors.Is(err, bufio.ErrBufferFull) { // a failed read fails again
			return o.out, ErrTooLong
		}
	}
}
