package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

// configFile is the config to which import appends. It need not exist yet.
type configFile struct {
	path    string // as the person knows it
	target  string // where that leads, after any links
	data    []byte
	outline []byte // the names that are taken, in the file and in those that it includes, as TOML
	mode    fs.FileMode
	lock    *flock.Flock
}

// importTarget returns the path of the config that imported servers are meant for, or "". It is
// the user's unless one is named.
func (s *setup) importTarget() (path string, named bool) {
	if path := cmp.Or(string(s.config), os.Getenv("TOOLSIDECAR_CONFIG")); path != "" {
		return path, true
	}
	if path, known := config.DefaultPath(); known {
		return path, false
	}
	return "", false
}

// openConfigFile reads and checks the config. Other imports wait until it is unlocked.
func (s *setup) openConfigFile(ctx context.Context) (*configFile, error) {
	path, named := s.importTarget()
	if path == "" {
		return nil, errors.New("there is no folder for the config; name a file with --config")
	}
	c := &configFile{path: path, mode: 0o600}
	if !named {
		// The built-in tools are served while there is no such file. A new one keeps them.
		c.data = fmt.Appendf(nil, "builtins = [\"%s\"]\n", strings.Join(builtin.Names(), `", "`))
	}
	c.target = followLinks(c.path)
	if err := os.MkdirAll(filepath.Dir(c.target), 0o700); err != nil {
		return nil, fmt.Errorf("make the config's folder: %w", err)
	}
	// The folder is locked, since the file is replaced. Where that cannot be done, as on
	// Windows, the import goes on without a lock.
	c.lock = flock.New(filepath.Dir(c.target), flock.SetFlag(os.O_RDONLY))
	waiting, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if _, err := c.lock.TryLockContext(waiting, 20*time.Millisecond); err != nil && waiting.Err() != nil {
		return nil, errors.New("another process holds a lock on the config's folder")
	}
	if err := c.read(); err != nil {
		c.unlock()
		return nil, err
	}
	return c, nil
}

// followLinks returns the file that a path leads to, even if that does not exist yet.
func followLinks(path string) string {
	const maxLinks = 40
	for range maxLinks {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(next) {
			next = filepath.Join(folder, next)
		}
		path = next
	}
	return path
}

func (c *configFile) read() error {
	info, err := os.Stat(c.target)
	if errors.Is(err, fs.ErrNotExist) {
		c.outline = c.data
		return nil
	}
	cfg, fault := config.Load(c.path)
	if fault != nil {
		return fmt.Errorf("nothing was written: %w", fault)
	}
	if err != nil {
		return err
	}
	c.mode = info.Mode().Perm()
	if c.outline, err = cfg.Outline(); err != nil {
		return err
	}
	c.data, err = os.ReadFile(c.target)
	return err
}

func (c *configFile) unlock() { _ = c.lock.Close() } // The lock ends with the process at the latest.

// append replaces the file with one that also has the tables, if that one loads.
func (c *configFile) append(tables string) (*config.Config, error) {
	addition, err := c.inOwnStyle(tables)
	if err != nil {
		return nil, err
	}
	data := slices.Concat(c.data, addition)
	cfg, err := config.Parse(c.path, data)
	if err != nil {
		return nil, fmt.Errorf("the config would not load with the new tables: %w", err)
	}
	// Replacing a file takes no right to write it, so ask for that first.
	if file, err := os.OpenFile(c.target, os.O_WRONLY, 0); err == nil {
		_ = file.Close() // Nothing was written.
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return cfg, atomicwriter.WriteFile(c.target, data, c.mode)
}

// inOwnStyle returns the tables after an empty line, in the file's line endings and encoding.
func (c *configFile) inOwnStyle(tables string) ([]byte, error) {
	text := charset.Decode(c.data)
	if len(text) > 0 {
		tables = "\n" + tables
		if !bytes.HasSuffix(text, []byte("\n")) {
			tables = "\n" + tables
		}
	}
	if bytes.Contains(text, []byte("\r\n")) {
		tables = strings.ReplaceAll(tables, "\n", "\r\n")
	}
	switch {
	case bytes.HasPrefix(c.data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(tables))
	case bytes.HasPrefix(c.data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(tables))
	}
	return []byte(tables), nil
}
