package document

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/ledongthuc/pdf"
	"golang.org/x/text/unicode/norm"
)

// font gives the text and the width of each character code. The library's own type is not
// enough: it reads widths only for simple fonts, and ignores ToUnicode if there is an
// encoding.
type font struct {
	codeSize int // in bytes
	encoding pdf.TextEncoding
	texts    map[int]string
	widths   map[int]float64 // in ems
	width    float64         // of any other code
}

type glyph struct {
	text    string
	width   float64
	isSpace bool
}

func newFont(dictionary pdf.Value) *font {
	f := &font{codeSize: 1, texts: map[int]string{}, widths: map[int]float64{}, width: 0.5}
	if dictionary.Key("Subtype").Name() == "Type0" {
		f.codeSize = 2
		f.readCompositeWidths(dictionary.Key("DescendantFonts").Index(0))
	} else {
		f.readSimpleWidths(dictionary)
	}
	toUnicode := dictionary.Key("ToUnicode")
	if toUnicode.Kind() == pdf.Stream {
		f.readTexts(toUnicode, dictionary)
	}
	// A composite font's codes mean nothing by themselves, unless its encoding says so.
	if name := dictionary.Key("Encoding").Name(); strings.Contains(name, "UCS2") || strings.Contains(name, "UTF16") {
		f.encoding = utf16Encoding{}
	} else if f.codeSize == 1 {
		f.encoding = (&pdf.Font{V: dictionary}).Encoder()
	}
	return f
}

func (f *font) readSimpleWidths(dictionary pdf.Value) {
	unit := 0.001
	if own := dictionary.Key("FontMatrix"); own.Len() > 0 {
		unit = own.Index(0).Float64()
	}
	first := int(dictionary.Key("FirstChar").Int64())
	widths := dictionary.Key("Widths")
	for i := range widths.Len() {
		f.widths[first+i] = widths.Index(i).Float64() * unit
	}
}

// readCompositeWidths reads entries of the forms "first [widths]" and "first last width".
func (f *font) readCompositeWidths(descendant pdf.Value) {
	f.width = 1
	if !descendant.Key("DW").IsNull() {
		f.width = descendant.Key("DW").Float64() / 1000
	}
	entries := descendant.Key("W")
	for i := 0; i+1 < entries.Len(); i += 2 {
		first := int(uint16(entries.Index(i).Int64()))
		next := entries.Index(i + 1)
		for j := range next.Len() {
			f.widths[first+j] = next.Index(j).Float64() / 1000
		}
		if next.Kind() != pdf.Array {
			i++
			last := int(uint16(next.Int64()))
			width := entries.Index(i + 1).Float64()
			for code := first; code <= last; code++ {
				f.widths[code] = width / 1000
			}
		}
	}
}

// readTexts reads a font's ToUnicode table, which maps codes to text.
func (f *font) readTexts(toUnicode, dictionary pdf.Value) {
	pdf.Interpret(toUnicode, func(stack *pdf.Stack, operator string) {
		for operator == "endbfchar" && stack.Len() >= 2 {
			text := stack.Pop().RawString()
			code := stack.Pop().RawString()
			f.texts[number(code)] = printable(fromUTF16(text, 0))
		}
		for operator == "endbfrange" && stack.Len() >= 3 {
			texts := stack.Pop()
			last := number(stack.Pop().RawString())
			first := number(stack.Pop().RawString())
			for code := first; code <= last; code++ {
				if texts.Kind() == pdf.Array {
					f.texts[code] = printable(fromUTF16(texts.Index(code-first).RawString(), 0))
				} else {
					f.texts[code] = printable(fromUTF16(texts.RawString(), code-first))
				}
			}
		}
		for stack.Len() > 0 {
			stack.Pop()
		}
		if operator == "findresource" { // "begin" follows, and takes any dictionary
			stack.Push(dictionary)
		}
	})
}

func (f *font) glyphs(codes string) iter.Seq[glyph] {
	return func(yield func(glyph) bool) {
		for ; len(codes) >= f.codeSize; codes = codes[f.codeSize:] {
			raw := codes[:f.codeSize]
			code := number(raw)
			if _, known := f.texts[code]; !known && f.encoding != nil {
				f.texts[code] = printable(f.encoding.Decode(raw))
			}
			width, known := f.widths[code]
			if !known {
				width = f.width
			}
			if !yield(glyph{f.texts[code], width, raw == " "}) {
				return
			}
		}
	}
}

// number reads a code of at most two bytes.
func number(code string) int {
	var n uint16
	for i := range len(code) {
		n = n<<8 | uint16(code[i])
	}
	return int(n)
}

// fromUTF16 decodes text whose last unit is raised by offset.
func fromUTF16(text string, offset int) string {
	var units []uint16
	for ; len(text) >= 2; text = text[2:] {
		units = append(units, uint16(number(text[:2])))
	}
	if len(units) > 0 {
		units[len(units)-1] += uint16(offset)
	}
	return string(utf16.Decode(units))
}

type utf16Encoding struct{}

func (utf16Encoding) Decode(raw string) string { return fromUTF16(raw, 0) }

// printable replaces ligatures and CJK radicals, which fonts use in place of plain characters,
// with those characters. It drops control characters and U+FFFD.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r >= 'ﬀ' && r <= 'ﬆ' || unicode.Is(unicode.Radical, r) }) {
		text = norm.NFKC.String(text)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		if unicode.IsControl(r) || r == unicode.ReplacementChar {
			return -1
		}
		return r
	}, text)
}
