package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// maxTotalBytes bounds all the files of a config together.
const maxTotalBytes = 64 << 20

// File is a file of a config, as it was when it was read.
type File struct {
	// Path is absolute.
	Path string
	// Text is UTF-8 whose lines end in LF, whichever encoding and line ends the file has.
	Text []byte
}

// Files returns the config's own file, and then those that it includes or reads, such as schemas.
// The built-in config has none.
func (c *Config) Files() []File { return slices.Clone(c.files.used) }

// readError is the error of a [Read].
type readError struct {
	error
	paths []string
}

func (e *readError) Unwrap() error { return e.error }

// FilesOf returns the paths that a failed [Read] has read or tried to. A change to any may mend the fault.
func FilesOf(err error) []string {
	if failed, ok := errors.AsType[*readError](err); ok {
		return slices.Clone(failed.paths)
	}
	return nil
}

// fileSet reads the files of one config. It reads each only once, so that all who name a file see one text.
type fileSet struct {
	given  map[string][]byte // texts that stand in for the disk's, by path
	frozen bool              // the given texts are all that may be read

	used    []File
	size    int
	tried   []string
	configs []string // the paths of those that are TOML
}

// newFileSet returns a set that reads the saved files or, if saved is nil, the disk.
func newFileSet(saved []File) *fileSet {
	s := &fileSet{given: map[string][]byte{}, frozen: saved != nil}
	for _, file := range saved {
		s.given[file.Path] = file.Text
	}
	return s
}

func (s *fileSet) read(path string) (*source, error) { return s.readWith(path, openRegular) }

func (s *fileSet) readWith(path string, open func(string) (*os.File, error)) (*source, error) {
	if i := slices.IndexFunc(s.used, func(file File) bool { return file.Path == path }); i >= 0 {
		return &source{name: path, path: path, text: s.used[i].Text}, nil
	}
	if !slices.Contains(s.tried, path) {
		s.tried = append(s.tried, path)
	}
	text, err := s.fetch(path, open)
	if err != nil {
		return nil, err
	}
	s.size += len(text)
	if s.size > maxTotalBytes {
		return nil, errTooMuch
	}
	s.used = append(s.used, File{Path: path, Text: text})
	return &source{name: path, path: path, text: text}, nil
}

var errTooMuch = fmt.Errorf("the config's files are larger than %d MiB together", maxTotalBytes>>20)

func (s *fileSet) fetch(path string, open func(string) (*os.File, error)) ([]byte, error) {
	text, given := s.given[path]
	switch {
	case given:
		return text, nil
	case s.frozen:
		return nil, fs.ErrNotExist
	case s.size > maxTotalBytes:
		return nil, errTooMuch
	}
	return readText(path, open)
}
