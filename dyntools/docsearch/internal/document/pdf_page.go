package document

import (
	"context"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ledongthuc/pdf"
)

// textExtractor follows where pages put their glyphs, and infers spaces and line ends from the
// gaps, since a PDF need not hold any. The library's own plain text runs such words together.
type textExtractor struct {
	ctx   context.Context
	out   outline
	fonts map[string]*font // by their dictionary's text
	end   matrix           // where the last glyph ended, on the page

	graphics
	saved      []graphics
	text, line matrix
}

// graphics is what the operators q and Q save and restore.
type graphics struct {
	page                                   matrix
	font                                   *font
	size, leading, charGap, wordGap, scale float64
}

type matrix [6]float64

func shift(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y} }

func (m matrix) times(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3],
		m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

func (t *textExtractor) addPages(node, resources pdf.Value, depth int) {
	t.check(depth)
	if own := node.Key("Resources"); !own.IsNull() {
		resources = own
	}
	kids := node.Key("Kids")
	for i := range kids.Len() {
		t.addPages(kids.Index(i), resources, depth+1)
	}
	if contents := node.Key("Contents"); !contents.IsNull() {
		t.graphics = graphics{page: shift(0, 0), scale: 1}
		t.saved = nil
		t.draw(contents, resources, 0)
		t.out.breakLine(2)
	}
}

// check panics if the reading must end. parsePDF turns the panic into an error.
func (t *textExtractor) check(depth int) {
	switch {
	case t.ctx.Err() != nil:
		panic(context.Cause(t.ctx))
	case depth > maxPDFDepth:
		panic("its pages or forms contain themselves")
	case t.out.text.Len() > maxPDFText:
		panic("it holds too much text")
	}
}

func (t *textExtractor) draw(contents, resources pdf.Value, depth int) {
	fonts := map[string]*font{}
	pdf.Interpret(contents, func(stack *pdf.Stack, operator string) {
		t.check(depth)
		var operands [6]pdf.Value // any that are missing read as zero
		for stack.Len() > 0 {
			at := min(stack.Len(), len(operands)) - 1
			operands[at] = stack.Pop()
		}
		switch name := operands[0].Name(); operator {
		case "Tf":
			if fonts[name] == nil {
				fonts[name] = t.loadFont(resources.Key("Font").Key(name))
			}
			t.font = fonts[name]
			t.size = operands[1].Float64()
		case "Do":
			t.drawForm(resources.Key("XObject").Key(name), resources, depth+1)
		case "Tj", "TJ", "'", `"`:
			t.write(operator, operands)
		default:
			var numbers matrix
			for i, operand := range operands {
				numbers[i] = operand.Float64()
			}
			t.move(operator, numbers)
		}
	})
}

func (t *textExtractor) loadFont(dictionary pdf.Value) *font {
	key := dictionary.String()
	if t.fonts[key] == nil {
		t.fonts[key] = newFont(dictionary)
	}
	return t.fonts[key]
}

func (t *textExtractor) drawForm(form, resources pdf.Value, depth int) {
	if form.Key("Subtype").Name() != "Form" {
		return
	}
	if own := form.Key("Resources"); !own.IsNull() {
		resources = own
	}
	before := t.graphics
	if numbers := form.Key("Matrix"); numbers.Len() == len(matrix{}) {
		var m matrix
		for i := range m {
			m[i] = numbers.Index(i).Float64()
		}
		t.page = m.times(t.page)
	}
	t.draw(form, resources, depth)
	t.graphics = before
}

// move applies an operator that shows nothing.
func (t *textExtractor) move(operator string, n matrix) {
	switch operator {
	case "q":
		t.saved = append(t.saved, t.graphics)
	case "Q":
		if last := len(t.saved) - 1; last >= 0 {
			t.graphics = t.saved[last]
			t.saved = t.saved[:last]
		}
	case "cm":
		t.page = n.times(t.page)
	case "BT":
		t.startLine(shift(0, 0))
	case "Tm":
		t.startLine(n)
	case "TD":
		t.leading = -n[1]
		fallthrough
	case "Td":
		t.startLine(shift(n[0], n[1]).times(t.line))
	case "T*":
		t.startLine(shift(0, -t.leading).times(t.line))
	case "TL":
		t.leading = n[0]
	case "Tc":
		t.charGap = n[0]
	case "Tw":
		t.wordGap = n[0]
	case "Tz":
		t.scale = n[0] / 100
	}
}

func (t *textExtractor) startLine(at matrix) {
	t.text = at
	t.line = at
}

func (t *textExtractor) advance(by float64) { t.text = shift(by*t.scale, 0).times(t.text) }

func (t *textExtractor) write(operator string, operands [6]pdf.Value) {
	shown := operands[0]
	if operator == `"` {
		t.wordGap = operands[0].Float64()
		t.charGap = operands[1].Float64()
		shown = operands[2]
	}
	if operator == "'" || operator == `"` {
		t.move("T*", matrix{})
	}
	t.show(shown.RawString())
	for i := range shown.Len() {
		t.advance(-shown.Index(i).Float64() / 1000 * t.size)
		t.show(shown.Index(i).RawString())
	}
}

func (t *textExtractor) show(codes string) {
	if t.font == nil || codes == "" {
		return
	}
	first := true
	for g := range t.font.glyphs(codes) {
		if first {
			t.separate(g.text)
		}
		first = false
		t.out.text.WriteString(g.text)
		t.advance(g.width*t.size + t.charGap)
		if g.isSpace {
			t.advance(t.wordGap)
		}
	}
	t.end = t.text.times(t.page)
}

// separate writes what the gap since the last glyph stands for. Gaps are measured
// in ems, along the line and across it.
func (t *textExtractor) separate(next string) {
	at := t.text.times(t.page)
	x := at[4] - t.end[4]
	y := at[5] - t.end[5]
	em := math.Abs(t.size) * (at[0]*at[0] + at[1]*at[1])
	along := (x*at[0] + y*at[1]) / em
	across := math.Abs(y*at[0]-x*at[1]) / em
	switch {
	case across > 1.8:
		t.out.breakLine(2)
	case across > 0.7 && t.hyphenated(next):
		t.out.text.WriteString(softHyphen)
	case across > 0.7:
		t.out.breakLine(1)
	case (along > 0.15 || along < -1.5) && next != " ":
		t.out.space()
	}
}

// softHyphen marks a hyphen that broke a word at the end of a line, to be dropped.
const softHyphen = "\u00ad"

func (t *textExtractor) hyphenated(next string) bool {
	before, ok := strings.CutSuffix(t.out.text.String(), "-")
	last, _ := utf8.DecodeLastRuneInString(before)
	return ok && unicode.IsLower(last) && strings.IndexFunc(next, unicode.IsLower) == 0
}
