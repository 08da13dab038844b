package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/ledongthuc/pdf"
	"golang.org/x/text/unicode/norm"
)

const (
	// maxPDFDepth bounds trees of pages, bookmarks and forms, which may be circular.
	maxPDFDepth = 32
	// maxPDFText bounds what a small file can inflate to, in bytes.
	maxPDFText = 32 << 20
)

// parsePDF reads the text in the order in which it is drawn. A line that a bookmark names is a
// heading. The library panics on a malformed file, and the panic becomes the error.
func parsePDF(ctx context.Context, data []byte) (blocks []Block, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			blocks = nil
			err = fmt.Errorf("the PDF cannot be read: %.200v", cause)
		}
	}()
	data = trimPDF(data)
	file, err := pdf.NewReader(bytes.NewReader(data), int64(len(data)))
	if errors.Is(err, pdf.ErrInvalidPassword) {
		return nil, errors.New("the PDF needs a password")
	}
	if err != nil {
		panic(err)
	}
	root := file.Trailer().Key("Root")
	pages := textExtractor{ctx: ctx, fonts: map[string]*font{}}
	pages.addPages(root.Key("Pages"), pdf.Value{}, 0)
	text := strings.ReplaceAll(pages.out.text.String(), "-"+softHyphen, "")
	if !strings.ContainsFunc(text, unicode.IsLetter) && !strings.ContainsFunc(text, unicode.IsDigit) {
		return nil, errors.New("the PDF has no text; it may be a scan")
	}
	marks := bookmarks{levels: map[string]int{}}
	marks.add(root.Key("Outlines"), 1)
	return marks.divide(text), nil
}

// trimPDF drops any bytes before the header and after the last end marker. It also sets the
// version to 1.7, since the library refuses 2.0, which changed nothing that is read here.
func trimPDF(data []byte) []byte {
	start := bytes.Index(data[:min(len(data), 1024)], []byte("%PDF-"))
	end := bytes.LastIndex(data, []byte("%%EOF"))
	if start < 0 || end < start+9 {
		return data
	}
	return append([]byte("%PDF-1.7\n"), data[start+9:end+len("%%EOF")]...)
}

// maxBookmarks bounds the bookmarks that are read, since their list may be circular.
const maxBookmarks = 10_000

// bookmarks holds the heading level of each bookmark, by its titleKey.
type bookmarks struct {
	levels map[string]int
	seen   int
}

func (b *bookmarks) add(parent pdf.Value, level int) {
	for mark := parent.Key("First"); mark.Kind() == pdf.Dict; mark = mark.Key("Next") {
		if level >= maxPDFDepth || b.seen >= maxBookmarks {
			return
		}
		b.seen++
		if title := titleKey(mark.Key("Title").Text()); title != "" && b.levels[title] == 0 {
			b.levels[title] = level
		}
		b.add(mark, level+1)
	}
}

// titleKey returns a title without its spaces and its section number, which a bookmark may
// lack.
func titleKey(title string) string {
	return strings.Join(strings.Fields(strings.TrimLeft(norm.NFKC.String(title), "0123456789. ")), "")
}

// divide cuts text into blocks at the lines that are the titles of bookmarks.
func (b *bookmarks) divide(text string) (blocks []Block) {
	out := outline{yield: func(block Block) bool {
		blocks = append(blocks, block)
		return true
	}}
	for line := range strings.Lines(text) {
		if level := b.levels[titleKey(line)]; level > 0 {
			out.heading(level, line)
		} else {
			out.text.WriteString(line)
		}
	}
	out.flush()
	return blocks
}
