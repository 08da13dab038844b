package document

import (
	"bytes"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
)

// pageEncoding returns the encoding to use if a page turns out not to be Unicode: the one that
// it declares, or else legacy, or else a browser's default. A declaration of UTF-8 is ignored,
// since it is wrong for such a page.
func pageEncoding(data []byte, legacy encoding.Encoding) encoding.Encoding {
	found, name, _ := charset.DetermineEncoding(data, "")
	if name == "utf-8" || found == encoding.Encoding(charmap.Windows1252) && legacy != nil {
		return legacy
	}
	return found
}

// page is the state of reading HTML. It reads tokens and builds no tree, since a tree takes
// many times the memory of the file.
type page struct {
	*outline
	skipped      atom.Atom // the element whose content is being skipped, such as script
	skipDepth    int       // how many such elements are open
	preformatted bool
	level        int // of the heading being read, or 0
	title        outline
	table        htmlTable
}

func (o *outline) addHTML(source []byte) {
	p := page{outline: o}
	tokens := html.NewTokenizer(bytes.NewReader(source))
	for !o.stopped {
		switch kind := tokens.Next(); kind {
		case html.ErrorToken:
			p.endHeading()
			p.endRow()
			return
		case html.TextToken:
			p.words(tokens.Text())
		case html.StartTagToken, html.EndTagToken, html.SelfClosingTagToken:
			name, _ := tokens.TagName()
			if kind == html.SelfClosingTagToken {
				tokens.NextIsNotRawText()
			}
			p.tag(atom.Lookup(name), kind)
		}
	}
}

func (p *page) words(text []byte) {
	if p.level > 0 && p.title.text.Len()+len(text) > longText { // a heading that was never closed
		p.breakLine(2)
		p.text.WriteString(p.title.text.String())
		p.level = 0
	}
	to := p.outline
	if p.level > 0 {
		to = &p.title
	}
	switch {
	case p.skipped != 0:
	case p.preformatted:
		to.addPlain(text)
	default:
		apart := bytes.IndexFunc(text, unicode.IsSpace) == 0
		for word := range bytes.FieldsSeq(text) {
			if apart {
				to.space()
			}
			to.text.Write(word)
			apart = true
		}
		if len(bytes.TrimRightFunc(text, unicode.IsSpace)) < len(text) {
			to.space()
		}
	}
}

func (p *page) tag(name atom.Atom, kind html.TokenType) {
	opens := kind == html.StartTagToken
	if p.skipped != 0 {
		p.skipTag(name, kind)
		return
	}
	switch name {
	case atom.Script, atom.Style, atom.Template, atom.Noscript, atom.Iframe, atom.Svg:
		if opens {
			p.skipped = name
			p.skipDepth = 1
		}
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.endHeading()
		if opens {
			p.level = int(name.String()[1] - '0')
		}
	case atom.Pre:
		p.preformatted = opens && !p.table.inRow()
		p.endBlock(2)
	case atom.Table:
		p.endRow()
		p.table = htmlTable{}
		p.endBlock(2)
	case atom.Tr:
		p.endRow()
		p.endBlock(1)
	case atom.Td, atom.Th:
		if opens {
			p.openCell(name)
		}
	case atom.P, atom.Title, atom.Ul, atom.Ol, atom.Dl, atom.Blockquote, atom.Section, atom.Article, atom.Hr,
		atom.Header, atom.Footer, atom.Nav, atom.Main, atom.Aside, atom.Figure, atom.Form, atom.Details:
		p.endBlock(2)
	case atom.Br, atom.Div, atom.Li, atom.Dt, atom.Dd, atom.Caption, atom.Figcaption, atom.Summary, atom.Address,
		atom.Option:
		p.endBlock(1)
	case atom.Button, atom.Label, atom.Img, atom.Input, atom.Textarea:
		p.words([]byte(" "))
	}
}

// endBlock breaks the line, but within a heading or a table's row it only parts words.
func (p *page) endBlock(lineBreaks int) {
	p.title.space()
	if p.table.inRow() {
		p.space()
	} else {
		p.breakLine(lineBreaks)
	}
}

// skipTag handles a tag within a skipped element, and ends the skipping when that element
// closes.
func (p *page) skipTag(name atom.Atom, kind html.TokenType) {
	if name == p.skipped && kind == html.StartTagToken {
		p.skipDepth++
	} else if name == p.skipped && kind == html.EndTagToken {
		p.skipDepth--
	}
	if p.skipDepth == 0 {
		p.skipped = 0
	}
}

func (p *page) endHeading() {
	if p.level > 0 {
		// Many site generators end a heading with ¶ as its permalink.
		p.heading(p.level, strings.TrimRight(p.title.text.String(), "¶ "))
	}
	p.level = 0
	p.title.text.Reset()
}
