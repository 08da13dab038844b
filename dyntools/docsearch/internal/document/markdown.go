package document

import (
	"bytes"
	"html"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// addMarkdown keeps the text as it was written, and takes out the headings that
// are not within a list, a quote or code.
func (o *outline) addMarkdown(source []byte) {
	matter, source := cutFrontMatter(source)
	o.text.Write(matter)
	blocks := parser.NewParser(parser.WithBlockParsers(blockParsers()...)).Parse(text.NewReader(source))
	done := 0
	for node := blocks.FirstChild(); node != nil; node = node.NextSibling() {
		heading, ok := node.(*ast.Heading)
		if !ok || heading.Lines().Len() == 0 {
			continue
		}
		start, end := headingSpan(source, heading.Lines())
		o.text.Write(source[done:max(start, done)])
		o.heading(heading.Level, withoutMarkup(heading.Lines().Value(source)))
		done = end
	}
	o.text.Write(source[done:])
}

func blockParsers() []util.PrioritizedValue {
	parsers := parser.DefaultBlockParsers()
	for i, p := range parsers {
		parsers[i].Value = frugal{p.Value.(parser.BlockParser)}
	}
	return parsers
}

// frugal is a parser for a tree of which only the top headings are wanted.
type frugal struct{ parser.BlockParser }

// maxNesting bounds lists and quotes within each other, which take time by the
// square of their depth.
const maxNesting = 32

// Open lets go of a block that parsing has passed, since a tree of short ones takes
// a hundred times the memory of their text. The last two may still be in use.
func (f frugal) Open(parent ast.Node, reader text.Reader, state parser.Context) (ast.Node, parser.State) {
	if len(state.OpenedBlocks()) > maxNesting && f.BlockParser != parser.NewParagraphParser() && f.BlockParser != parser.NewListItemParser() {
		return nil, parser.NoChildren
	}
	if parent.ChildCount() > 2 {
		if old := parent.LastChild().PreviousSibling().PreviousSibling(); old.Kind() != ast.KindHeading || parent.Kind() != ast.KindDocument {
			parent.RemoveChild(parent, old)
		}
	}
	return f.BlockParser.Open(parent, reader, state)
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
