// Package document turns a file into headings and text.
package document

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

// Block is a heading, or the text between two headings. A long text comes as several.
type Block struct {
	// Level is 1 for the highest heading, and 0 for text.
	Level int    `json:"level"`
	Text  string `json:"text"`
}

// Reader reads documents. Its zero value is ready for use.
type Reader struct {
	// Legacy is the encoding of files that are not Unicode. If it is nil they are refused, since
	// their bytes do not say which encoding they are in.
	Legacy encoding.Encoding
	// PDFCommand runs [ServePDF]. If it is empty, PDFs are read in this process.
	PDFCommand []string
}

type format int

const (
	unknown format = iota
	plainFormat
	markdownFormat
	htmlFormat
	csvFormat
	jsonFormat
	jsonLinesFormat
	pdfFormat
)

func formatOf(name string) format {
	switch strings.ToLower(path.Ext(name)) {
	case ".txt", ".text", ".rst", ".adoc":
		return plainFormat
	case ".md", ".markdown", ".mdx":
		return markdownFormat
	case ".html", ".htm", ".xhtml":
		return htmlFormat
	case ".csv", ".tsv":
		return csvFormat
	case ".json":
		return jsonFormat
	case ".jsonl", ".ndjson":
		return jsonLinesFormat
	case ".pdf":
		return pdfFormat
	}
	return unknown
}

// Known reports whether a file of that name can be read.
func Known(name string) bool { return formatOf(name) != unknown }

// Read gives yield a file's blocks in order, until it returns false. It may write
// over data. The error says why the file cannot be read, and may follow some blocks.
func (r Reader) Read(ctx context.Context, name string, data []byte, yield func(Block) bool) error {
	kind := formatOf(name)
	if kind == pdfFormat {
		blocks, err := r.readPDF(ctx, data)
		slices.Values(blocks)(yield)
		return err
	}
	if kind == htmlFormat {
		r.Legacy = pageEncoding(data, r.Legacy)
	}
	text, err := r.decode(data)
	if err != nil {
		return err
	}
	out := outline{yield: yield}
	switch kind {
	case markdownFormat:
		out.addMarkdown(text)
	case htmlFormat:
		out.addHTML(text)
	case csvFormat:
		err = out.addCSV(text)
	case jsonFormat:
		err = out.addJSON(text)
	case jsonLinesFormat:
		out.addJSONLines(text)
	default:
		out.addPlain(text)
	}
	out.flush()
	return err
}

// decode returns UTF-8 with tidy lines. It may write over data.
func (r Reader) decode(data []byte) ([]byte, error) {
	text := charset.Decode(data)
	if r.Legacy != nil && !utf8.Valid(text) {
		text = charset.DecodeAs(data, r.Legacy)
	}
	if err := checkText(text); err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, '\x1b') >= 0 { // a terminal's colour code would join the word that follows
		text = regexp.MustCompile(`\x1b\[[0-9;]*[a-zA-Z]`).ReplaceAll(text, nil)
	}
	return tidyLines(text), nil
}

// checkText names the first line that has a NUL byte or is not UTF-8.
func checkText(text []byte) error {
	valid := text
	if !utf8.Valid(text) {
		valid, _, _ = transform.Bytes(encoding.UTF8Validator, text) // it stops at the first invalid byte
	}
	if nul := bytes.IndexByte(valid, 0); nul >= 0 {
		return fmt.Errorf("line %d has a NUL byte, as a binary file or UTF-16 with no byte order mark has; "+
			"save it as UTF-8", lineAt(text, nul))
	}
	if len(valid) < len(text) {
		return fmt.Errorf("line %d is not UTF-8; save the file as UTF-8, or set the tool's encoding",
			lineAt(text, len(valid)))
	}
	return nil
}

// tidyLines ends each line with \n and no space before it. It writes over text.
func tidyLines(text []byte) []byte {
	tidy := text[:0]
	for {
		end := bytes.IndexAny(text, "\r\n")
		if end < 0 {
			return append(tidy, text...)
		}
		line := text[:end]
		rest := text[end+1:]
		if text[end] == '\r' {
			rest = bytes.TrimPrefix(rest, []byte("\n"))
		}
		tidy = append(tidy, bytes.TrimRight(line, " ")...)
		tidy = append(tidy, '\n')
		text = rest
	}
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}
