package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
)

// NoLimit is a line limit that no line reaches.
const NoLimit = math.MaxInt - len("\r")

// MaxReused is the size of the largest buffer that is used again. A longer line
// has memory of its own, so it can be queued without a copy.
const MaxReused = 4 << 20

// errTooLong comes with the outline of a line that is over the limit.
var errTooLong = errors.New("the line is too long")

// lineReader splits a stream into lines, in bounded memory.
type lineReader struct {
	in    *bufio.Reader
	limit int    // the longest line, not counting its end
	long  []byte // holds a line that does not fit into the buffer of in
}

func newLineReader(in io.Reader, limit int) *lineReader {
	return &lineReader{in: bufio.NewReaderSize(in, 64<<10), limit: limit}
}

// Trim returns a line without its LF or CR LF.
func Trim(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// next returns a line with its end, which the last line may lack. The line is
// valid until the next call. One that is over the limit is skipped without being
// held, and its outline is returned with errTooLong.
func (r *lineReader) next() ([]byte, error) {
	var chunks [][]byte // the part of the line that follows r.long
	r.long = r.long[:0]
	for size := 0; ; {
		line, err := r.in.ReadSlice('\n')
		size += len(line)
		more := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case err != nil && !more && (size == 0 || !errors.Is(err, io.EOF)):
			return nil, err
		case size > MaxReused:
			chunks = append(chunks, bytes.Clone(line))
		case more || size > len(line):
			r.long = append(r.long, line...)
			line = r.long
		}
		if more && size > r.limit+len("\r") {
			return r.skip(slices.Insert(chunks, 0, r.long)), errTooLong
		}
		if more {
			continue
		}
		if chunks != nil {
			line = bytes.Join(slices.Insert(chunks, 0, r.long), nil)
		}
		if len(Trim(line)) > r.limit {
			outline, _ := outlineOf(line)
			return outline, errTooLong
		}
		return line, nil
	}
}

// skip reads to the end of a line that began with the chunks, and outlines it.
func (r *lineReader) skip(chunks [][]byte) []byte {
	var o outliner
	for _, chunk := range chunks {
		o.write(chunk)
	}
	for {
		chunk, err := r.in.ReadSlice('\n')
		o.write(chunk)
		if !errors.Is(err, bufio.ErrBufferFull) { // The next call will meet a read error again.
			return o.out
		}
	}
}

// HasLine reports whether a whole line has been received and not yet returned.
func (r *lineReader) HasLine() bool {
	buffered, _ := r.in.Peek(r.in.Buffered()) // It reads nothing, so it cannot fail.
	return bytes.IndexByte(buffered, '\n') >= 0
}

const (
	maxOutline       = 16 << 10
	maxOutlineString = 2 << 10
)

// outlineOf returns the top level of a JSON line, with null in place of nested
// values and of long strings, and how deeply the line nests. It is how the id
// and method of a line that cannot be parsed are found, wherever they stand. It
// does not check the syntax, and is cut short if the top level itself is huge.
func outlineOf(line []byte) (outline []byte, depth int) {
	var o outliner
	o.write(line)
	return o.out, o.deepest
}

type outliner struct {
	out               []byte
	depth, deepest    int
	inString, escaped bool
	stringAt          int // where the top-level string being copied starts; -1 once it is too long
}

func (o *outliner) write(chunk []byte) {
	for _, c := range chunk {
		if o.inString {
			o.stringByte(c)
			continue
		}
		switch c {
		case ' ', '\t', '\r', '\n':
		case '{', '[':
			o.depth++
			o.deepest = max(o.deepest, o.depth)
			if o.depth == 2 && len(o.out) < maxOutline {
				o.out = append(o.out, "null"...)
			}
			o.keep(c)
		case '}', ']':
			o.keep(c)
			o.depth--
		case '"':
			o.inString = true
			o.stringAt = len(o.out)
			o.keep(c)
		default:
			o.keep(c)
		}
	}
}

func (o *outliner) stringByte(c byte) {
	o.inString = o.escaped || c != '"'
	o.escaped = !o.escaped && c == '\\'
	switch {
	case o.depth > 1 || o.stringAt < 0:
	case len(o.out)-o.stringAt < maxOutlineString:
		o.keep(c)
	default:
		o.out = append(o.out[:o.stringAt], "null"...)
		o.stringAt = -1
	}
}

func (o *outliner) keep(c byte) {
	if o.depth <= 1 && len(o.out) < maxOutline {
		o.out = append(o.out, c)
	}
}
