package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

// maxFileBytes bounds a config and each schema file.
const maxFileBytes = 16 << 20

// source is the text of a file.
type source struct {
	name string
	text []byte
}

// readSource reads UTF-8, or UTF-16 with a byte order mark. Bytes that are not
// UTF-8 are left for the parser to refuse, at their line.
func readSource(name string) (*source, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close() //nolint:errcheck // only read
	text, err := io.ReadAll(io.LimitReader(charset.NewReader(file), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	// TOML would keep the CRs in a string of several lines, and so break a script.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return &source{name: name, text: text}, withoutPath(err)
}

// withoutPath drops the path from a file's error, for a message that names the file itself.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// runeAt returns the character at a line and a column. Both count from 1, and the column counts bytes.
func (s *source) runeAt(line, column int) rune {
	lines := bytes.SplitN(s.text, []byte("\n"), line)
	rest := lines[len(lines)-1]
	r, _ := utf8.DecodeRune(rest[min(column-1, len(rest)):])
	return r
}

func (s *source) line(offset int) int {
	return 1 + bytes.Count(s.text[:min(offset, len(s.text))], []byte("\n"))
}
