package wire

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
