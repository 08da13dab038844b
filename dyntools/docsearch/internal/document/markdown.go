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
	var opener []byte
	for len(source) > 0 && !o.stopped {
		end := chunkEnd(source)
		opener = o.addChunk(blocks, opener, source[:end])
		source = source[end:]
	}
}

// minChunk is the least number of bytes that are parsed at once. A file is parsed in chunks
// because the library's tree takes a hundred times the memory of a text with short lines.
const minChunk = 64 << 10

// chunkEnd returns where the first chunk ends. It prefers the start of an unindented line
// after an empty one, since only a code fence or raw HTML can still be open there.
func chunkEnd(source []byte) int {
	for at := minChunk; at < len(source); at++ {
		if source[at-1] == '\n' && (at >= 2*minChunk || source[at-2] == '\n' && source[at] > ' ') {
			return at
		}
	}
	return len(source)
}

// addChunk writes one chunk. opener is the first line of a code fence or of raw HTML that the
// previous chunk left open, or nil. The result is the same for the next chunk.
//
// To learn whether such a block is still open, it parses the chunk with a heading added at the
// end. If that is not parsed as a heading, an open block has swallowed it.
func (o *outline) addChunk(blocks parser.Parser, opener, chunk []byte) []byte {
	source := slices.Concat(opener, bytes.TrimSuffix(chunk, []byte("\n")), []byte("\n# end\n"))
	tree := blocks.Parse(text.NewReader(source))
	done := len(opener)
	for node := tree.FirstChild(); node != tree.LastChild(); node = node.NextSibling() {
		if heading, ok := node.(*ast.Heading); ok && heading.Lines().Len() > 0 {
			start, end := headingSpan(source, heading.Lines())
			o.addPlain(source[done:max(start, done)])
			o.heading(heading.Level, withoutMarkup(heading.Lines().Value(source)))
			done = end
		}
	}
	o.addPlain(chunk[min(done-len(opener), len(chunk)):])
	if tree.LastChild().Kind() == ast.KindHeading {
		return nil
	}
	line, _, _ := bytes.Cut(source[bytes.LastIndexByte(source[:tree.LastChild().Pos()], '\n')+1:], []byte("\n"))
	return slices.Concat(line[:min(len(line), minChunk)], []byte("\n"))
}

func blockParsers() []util.PrioritizedValue {
	parsers := parser.DefaultBlockParsers()
	for i, p := range parsers {
		parsers[i].Value = depthLimited{p.Value.(parser.BlockParser)}
	}
	return parsers
}

// depthLimited wraps a block parser to bound the nesting of lists and quotes. Parsing them
// takes time that is quadratic in their depth.
type depthLimited struct{ parser.BlockParser }

const maxNesting = 32

func (s depthLimited) Open(parent ast.Node, reader text.Reader, state parser.Context) (ast.Node, parser.State) {
	tooDeep := len(state.OpenedBlocks()) > maxNesting && parent.Kind() != ast.KindDocument
	if tooDeep && s.BlockParser != parser.NewParagraphParser() && s.BlockParser != parser.NewListItemParser() {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, state)
}

// cutFrontMatter splits off YAML or TOML front matter. Parsed as Markdown, a closing "---"
// would make a heading of the line above it.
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
