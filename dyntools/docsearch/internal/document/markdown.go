package document

import (
	"bytes"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// addMarkdown keeps the text as it was written, and takes out the headings that
// are not within a list, a quote or code.
func (o *outline) addMarkdown(source []byte) {
	if bytes.Contains(source, []byte(";base64,")) { // an inline image would fill passages
		source = regexp.MustCompile(`(data:[\w/+.-]+;base64,)[A-Za-z0-9+/=]{64,}`).ReplaceAll(source, []byte("$1…"))
	}
	matter, source := cutFrontMatter(source)
	o.addPlain(matter)
	blocks := parser.NewParser(parser.WithBlockParsers(blockParsers()...))
	for opener := []byte(nil); len(source) > 0 && !o.stopped; {
		end := stretchEnd(source)
		opener, source = o.addStretch(blocks, opener, source[:end]), source[end:]
	}
}

// stretch is how many bytes are parsed at once, at least. The library's tree takes
// a hundred times the memory of a text whose lines are short.
const stretch = 64 << 10

// stretchEnd prefers the start of an unindented line after an empty one, where only
// a fence or raw HTML can still be open.
func stretchEnd(source []byte) int {
	for at := stretch; at < len(source); at++ {
		if source[at-1] == '\n' && (at >= 2*stretch || source[at-2] == '\n' && source[at] > ' ') {
			return at
		}
	}
	return len(source)
}

// addStretch takes and returns the first line of a fence or of raw HTML that is open
// between two stretches. A heading that is put after the stretch shows whether one is.
func (o *outline) addStretch(blocks parser.Parser, opener, own []byte) []byte {
	source := slices.Concat(opener, bytes.TrimSuffix(own, []byte("\n")), []byte("\n# end\n"))
	done, tree := len(opener), blocks.Parse(text.NewReader(source))
	for node := tree.FirstChild(); node != tree.LastChild(); node = node.NextSibling() {
		if heading, ok := node.(*ast.Heading); ok && heading.Lines().Len() > 0 {
			start, end := headingSpan(source, heading.Lines())
			o.addPlain(source[done:max(start, done)])
			o.heading(heading.Level, withoutMarkup(heading.Lines().Value(source)))
			done = end
		}
	}
	o.addPlain(own[min(done-len(opener), len(own)):])
	if tree.LastChild().Kind() == ast.KindHeading {
		return nil
	}
	line, _, _ := bytes.Cut(source[bytes.LastIndexByte(source[:tree.LastChild().Pos()], '\n')+1:], []byte("\n"))
	return slices.Concat(line[:min(len(line), stretch)], []byte("\n"))
}

func blockParsers() []util.PrioritizedValue {
	parsers := parser.DefaultBlockParsers()
	for i, p := range parsers {
		parsers[i].Value = shallow{p.Value.(parser.BlockParser)}
	}
	return parsers
}

// shallow bounds lists and quotes within each other, which take time by the square
// of their depth.
type shallow struct{ parser.BlockParser }

const maxNesting = 32

func (s shallow) Open(parent ast.Node, reader text.Reader, state parser.Context) (ast.Node, parser.State) {
	tooDeep := len(state.OpenedBlocks()) > maxNesting && parent.Kind() != ast.KindDocument
	if tooDeep && s.BlockParser != parser.NewParagraphParser() && s.BlockParser != parser.NewListItemParser() {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, state)
}

// cutFrontMatter is needed because its closing line would underline a heading.
func cutFrontMatter(source []byte) (matter, rest []byte) {
	for _, fence := range []string{"---\n", "+++\n"} {
		if inner, ok := bytes.CutPrefix(source, []byte(fence)); ok && !bytes.HasPrefix(inner, []byte("\n")) {
			if end := bytes.Index(inner, []byte("\n"+fence)); end >= 0 {
				return inner[:end+1], inner[end+1+len(fence):]
			}
		}
	}
	return nil, source
}

// headingSpan returns where a heading's lines begin and end, with its underline.
func headingSpan(source []byte, lines *text.Segments) (start, end int) {
	endOfLine := func(from int) int {
		line, _, _ := bytes.Cut(source[from:], []byte("\n"))
		return min(from+len(line)+1, len(source))
	}
	first := lines.At(0).Start
	start = bytes.LastIndexByte(source[:first], '\n') + 1
	end = endOfLine(lines.At(lines.Len() - 1).Start)
	if !bytes.Contains(source[start:first], []byte("#")) {
		end = endOfLine(end)
	}
	return start, end
}

// withoutMarkup returns a heading as it is shown.
func withoutMarkup(title []byte) string {
	if len(title) > 4*maxHeading || !bytes.ContainsAny(title, "*_`[<&\\") {
		return string(title)
	}
	inline := parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
		parser.WithInlineParsers(parser.DefaultInlineParsers()...))
	var shown strings.Builder
	_ = ast.Walk(inline.Parse(text.NewReader(title)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if link, ok := node.(*ast.AutoLink); ok && entering {
			shown.Write(link.Label(title))
		}
		if words, ok := node.(*ast.Text); ok && entering {
			if words.IsRaw() {
				shown.Write(words.Value(title))
			} else {
				shown.WriteString(html.UnescapeString(string(util.UnescapePunctuations(words.Value(title)))))
			}
			if words.SoftLineBreak() {
				shown.WriteByte(' ')
			}
		}
		return ast.WalkContinue, nil
	})
	return shown.String()
}
