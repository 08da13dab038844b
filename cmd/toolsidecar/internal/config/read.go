package config

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
)

// Source says which config to read, and how.
type Source struct {
	// Path names the file. The empty path is the built-in config.
	Path string
	// Saved, if not nil, are the only files that may be read, as [Config.Files] gave them.
	Saved []File
	// User is not nil for a project's file. It is the user's config, to which the project adds tools. A project
	// has that config's connections, so it must be read again when another config has replaced that.
	User *Config
	// Previous is the running config that this one is to replace, or nil. The two share the servers and the
	// connections that are the same in both.
	Previous *Config
}

// Read reads a config with the files that it includes. It starts nothing and changes nothing, so the result
// may be thrown away. Its error holds an [*Error] for each fault, at most one for a tool.
func Read(from Source) (*Config, error) { return read(from, newFileSet(from.Saved)) }

// Load is [Read] for a path that a person gave. With an empty one it reads the user's own file
// or, if there is none, gives the built-in tools.
func Load(path string) (*Config, error) {
	if own, known := DefaultPath(); known && path == "" {
		if _, err := os.Lstat(own); !errors.Is(err, fs.ErrNotExist) {
			path = own
		}
	}
	return Read(Source{Path: path})
}

// Parse is [Load] for a file that is yet to be written: it reads data as if that were at path.
func Parse(path string, data []byte) (*Config, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, &Error{File: path, Cause: err.Error()}
	}
	text, err := decodeText(bytes.NewReader(data))
	if err != nil {
		return nil, &Error{File: path, Cause: err.Error()}
	}
	files := newFileSet(nil)
	files.given[absolute] = text
	return read(Source{Path: path}, files)
}

func read(from Source, files *fileSet) (*Config, error) {
	c := &Config{user: from.User, files: files, names: map[string]claim{}}
	if from.User != nil {
		files.limit = maxProjectBytes
	}
	var err error
	if from.Path == "" {
		err = c.addAllBuiltins()
	} else {
		err = c.readFrom(from)
	}
	if err != nil {
		return nil, &readError{err, files.tried}
	}
	c.succeed(from.Previous)
	return c, nil
}

func (c *Config) addAllBuiltins() error {
	var faults []error
	for _, name := range builtin.Names() {
		faults = append(faults, c.addBuiltin(name, nil))
	}
	return errors.Join(faults...)
}

func (c *Config) readFrom(from Source) (err error) {
	c.Path, err = filepath.Abs(from.Path)
	if err != nil {
		return &Error{File: from.Path, Cause: err.Error()}
	}
	open := openRegular
	if isStream(c.Path) && from.Previous == nil && from.User == nil {
		open = os.Open
	}
	file, err := c.files.readWith(c.Path, open)
	if err != nil {
		return &Error{File: from.Path, Cause: "cannot read the config: " + err.Error()}
	}
	file.name = from.Path
	if err := c.readTree(file); err != nil {
		return err
	}
	return c.addAll(c.root)
}

// addAll adds all that the files define.
func (c *Config) addAll(root *node) error {
	if c.user != nil {
		c.shareUsersSettings()
	} else if err := c.addConnections(root); err != nil {
		return err
	}
	faults := []error{c.addTargets(root)}
	for i, name := range c.settings.Builtins {
		at := root.nearest("builtins", strconv.Itoa(i))
		if err := c.addBuiltin(name, at); err != nil {
			faults = append(faults, at.faultf("%v", err))
		}
	}
	if err := c.checkProjectTables(root.member("tools")); err != nil {
		return err
	}
	for _, table := range root.member("tools").all() {
		faults = append(faults, c.addTool(table))
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	c.allowEchoInPrograms(root)
	return errors.Join(c.checkCallers(root), c.checkConnections(root), c.checkProjectScripts(root))
}
