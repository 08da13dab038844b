package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

// maxFileBytes bounds a config and each schema file.
const maxFileBytes = 16 << 20

// source is the text of a file.
type source struct {
	name string // as messages give it
	path string // absolute
	text []byte
}

var errNotRegular = errors.New("it is not a regular file")

// openRegular opens a file to read it. It never waits, as opening a FIFO would.
func openRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, describeIrregular(info) // Merely opening a device may have effects.
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat() // It may just have been replaced.
	if err == nil && !info.Mode().IsRegular() {
		err = describeIrregular(info)
	}
	if err != nil {
		_ = file.Close() // Nothing was written.
		return nil, err
	}
	return file, nil
}

func describeIrregular(info fs.FileInfo) error {
	if info.IsDir() {
		return syscall.EISDIR
	}
	return errNotRegular
}

// isStream reports whether a path names one of the process's own streams, as a shell's <(...) does.
func isStream(path string) bool {
	return path == "/dev/stdin" || path == "/dev/null" ||
		strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
}

// readText reads UTF-8, or UTF-16 with a byte order mark. Bytes that are not
// UTF-8 are left for the parser to refuse, at their line.
func readText(path string, open func(string) (*os.File, error)) ([]byte, error) {
	file, err := open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close() //nolint:errcheck // only read
	return decodeText(file)
}

func decodeText(file io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(charset.NewReader(file), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFileBytes>>20)
	}
	// TOML would keep the CRs in a string of several lines, and so break a script.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return text, withoutPath(err)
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
