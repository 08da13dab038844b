package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// These bound all the files of a config together. A project's are read before anyone has trusted them,
// and a person must be able to read them too.
const (
	maxTotalBytes   = 64 << 20
	maxProjectBytes = 1 << 20
)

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

// IsSavedAt reports whether reading the config at a path would give the same files again. It parses nothing.
// The built-in config is what a missing file gives.
func (c *Config) IsSavedAt(path string) bool {
	if c.Path == "" {
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
	differs := func(file File) bool {
		text, err := readText(file.Path, openRegular)
		return err != nil || !bytes.Equal(text, file.Text)
	}
	return c.Path == path && !slices.ContainsFunc(c.files.used, differs)
}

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
	limit   int // of size
	tried   []string
	configs []string // the paths of those that are TOML
}

// newFileSet returns a set that reads the saved files or, if saved is nil, the disk.
func newFileSet(saved []File) *fileSet {
	s := &fileSet{given: map[string][]byte{}, frozen: saved != nil, limit: maxTotalBytes}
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
	if s.size > s.limit {
		return nil, s.tooMuch()
	}
	s.used = append(s.used, File{Path: path, Text: text})
	return &source{name: path, path: path, text: text}, nil
}

func (s *fileSet) tooMuch() error {
	return fmt.Errorf("the config's files are larger than %d MiB together", s.limit>>20)
}

func (s *fileSet) fetch(path string, open func(string) (*os.File, error)) ([]byte, error) {
	text, given := s.given[path]
	switch {
	case given:
		return text, nil
	case s.frozen:
		return nil, fs.ErrNotExist
	case s.size > s.limit:
		return nil, s.tooMuch()
	}
	return readText(path, open)
}
