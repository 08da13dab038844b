package document

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxHeading is the longest heading, in bytes. Each passage repeats its headings,
	// so a longer one counts as text.
	maxHeading = 512
	// longText is the length at which gathered text is emitted at the next paragraph break. At
	// twice that length a line break is enough, and at four times a space.
	longText = 256 << 10
)

// outline gathers text and headings, and emits them as blocks as it goes. So a file's whole
// text, which may be several times the file's size, is never in memory at once.
type outline struct {
	yield   func(Block) bool // if nil, the outline only gathers text
	stopped bool             // yield wants no more
	text    strings.Builder  // since the last block
	emitted int              // how many bytes of text came before that
}

func (o *outline) emit(block Block) {
	if o.stopped || block.Text == "" {
		return
	}
	o.stopped = !o.yield(block)
}

func (o *outline) flush() {
	o.emit(Block{Text: strings.TrimSpace(o.text.String())})
	o.emitted += o.text.Len()
	o.text.Reset()
}

func (o *outline) flushFrom(length int) {
	if o.yield != nil && o.text.Len() >= length {
		o.flush()
	}
}

func (o *outline) heading(level int, title string) {
	title = oneLine(title)
	switch {
	case len(title) > maxHeading:
		o.breakLine(2)
		o.text.WriteString(title)
		o.breakLine(2)
	case title != "":
		o.flush()
		o.emit(Block{level, title})
	}
}

// addPlain writes text as it is.
func (o *outline) addPlain(text []byte) {
	for line := range bytes.Lines(text) {
		if line[0] == '\n' {
			o.flushFrom(longText)
		}
		o.flushFrom(2 * longText)
		o.text.Write(line)
	}
}

// breakLine ends the text with at least n line breaks, which is 1 or 2.
func (o *outline) breakLine(n int) {
	o.flushFrom(2 * longText / n)
	for o.text.Len() > 0 && !strings.HasSuffix(o.text.String(), "\n\n"[:n]) {
		o.text.WriteByte('\n')
	}
}

// space keeps the next word apart from the last.
func (o *outline) space() {
	o.flushFrom(4 * longText)
	if last, size := utf8.DecodeLastRuneInString(o.text.String()); size > 0 && !unicode.IsSpace(last) {
		o.text.WriteByte(' ')
	}
}

// roomForLabels reports whether records may go on repeating their labels, which is
// until those have made the text many times as long as the file.
func (o *outline) roomForLabels(fileSize int) bool {
	return o.emitted+o.text.Len() < 4*fileSize+1<<20
}

// field writes a value of a record, after its label if it has one.
func (o *outline) field(label, value string) {
	if label != "" {
		o.text.WriteString(label)
		o.text.WriteString(": ")
	}
	o.text.WriteString(value)
	o.breakLine(1)
}

func oneLine(text string) string {
	var line outline
	line.text.Grow(len(text))
	for word := range strings.FieldsSeq(text) {
		line.space()
		line.text.WriteString(word)
	}
	return line.text.String()
}
