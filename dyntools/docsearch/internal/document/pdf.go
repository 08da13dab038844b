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

// parsePDF reads the text in the order drawn. A line that a bookmark names is a
// heading. The library reports what is malformed by panics.
func parsePDF(ctx context.Context, data []byte) (blocks []Block, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			blocks, err = nil, fmt.Errorf("the PDF cannot be read: %.200v", cause)
		}
	}()
	data = trimPDF(data)
	file, err := pdf.NewReader(bytes.NewReader(data), int64(len(data)))
	if errors.Is(err, pdf.ErrInvalidPassword) {
		return nil, errors.New("the PDF needs a password")
	} else if err != nil {
		panic(err)
	}
	root := file.Trailer().Key("Root")
	pages := typesetter{ctx: ctx, fonts: map[string]*font{}}
	pages.addPages(root.Key("Pages"), pdf.Value{}, 0)
	text := strings.ReplaceAll(pages.out.text.String(), "-"+softHyphen, "")
	if !strings.ContainsFunc(text, unicode.IsLetter) && !strings.ContainsFunc(text, unicode.IsDigit) {
		return nil, errors.New("the PDF has no text; it may be a scan")
	}
	marks := bookmarks{levels: map[string]int{}}
	marks.add(root.Key("Outlines"), 1)
	return marks.divide(text), nil
}

// trimPDF drops what stands around the file proper, and states a version that the
// library accepts: 2.0 changed nothing that is read here.
func trimPDF(data []byte) []byte {
	start, end := bytes.Index(data[:min(len(data), 1024)], []byte("%PDF-")), bytes.LastIndex(data, []byte("%%EOF"))
	if start < 0 || end < start+9 {
		return data
	}
	return append([]byte("%PDF-1.7\n"), data[start+9:end+len("%%EOF")]...)
}

// bookmarks holds the level of each title, by its letters.
type bookmarks struct {
	levels map[string]int
	seen   int
}

func (b *bookmarks) add(parent pdf.Value, level int) {
	for mark := parent.Key("First"); mark.Kind() == pdf.Dict && level < maxPDFDepth && b.seen < 10_000; mark = mark.Key("Next") {
		b.seen++
		if title := letters(mark.Key("Title").Text()); title != "" && b.levels[title] == 0 {
			b.levels[title] = level
		}
		b.add(mark, level+1)
	}
}

// letters leaves out spaces and the section's number, which a bookmark may lack.
func letters(title string) string {
	return strings.Join(strings.Fields(strings.TrimLeft(norm.NFKC.String(title), "0123456789. ")), "")
}

func (b *bookmarks) divide(text string) (blocks []Block) {
	out := outline{yield: func(block Block) bool {
		blocks = append(blocks, block)
		return true
	}}
	for line := range strings.Lines(text) {
		if level := b.levels[letters(line)]; level > 0 {
			out.heading(level, line)
		} else {
			out.text.WriteString(line)
		}
	}
	out.flush()
	return blocks
}
