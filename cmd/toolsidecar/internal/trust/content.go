// Package trust keeps the configs to which a person has said yes, and words the question.
// docs/trust.md has the rules.
package trust

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
)

// Content is all that a yes covers. The zero Content is that of the built-in config.
type Content struct {
	// Files are the config, and then what it includes or reads.
	Files []config.File
	// Scripts has the hash of each script that it names, by path. A missing one has "".
	Scripts map[string]string
	// Texts has, by path, the short scripts in the config's folder. They are only for showing to a person.
	Texts map[string][]byte
}

// ContentOf returns a config's files as they were read, and its scripts as they are now.
func ContentOf(cfg *config.Config) Content {
	c := Content{Files: cfg.Files(), Scripts: map[string]string{}}
	for _, script := range cfg.Scripts() {
		c.Scripts[script.Path] = script.Hash
	}
	c.Texts = readTexts(filepath.Dir(cfg.Path), c.Scripts)
	return c
}

// Path returns the path of the config itself.
func (c Content) Path() string {
	if len(c.Files) == 0 {
		return ""
	}
	return c.Files[0].Path
}

// PresentScripts returns the paths of the scripts that were not missing.
func (c Content) PresentScripts() (paths []string) {
	for path, hash := range c.Scripts {
		if hash != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// SameFiles reports whether two contents define the same tools, whatever their scripts hold.
func (c Content) SameFiles(other Content) bool {
	return slices.EqualFunc(c.Files, other.Files, func(a, b config.File) bool {
		return a.Path == b.Path && bytes.Equal(a.Text, b.Text)
	})
}

// Same reports whether a yes to one content covers the other.
func (c Content) Same(other Content) bool {
	return c.SameFiles(other) && maps.Equal(c.Scripts, other.Scripts)
}

// ChangedFiles returns the paths of the files that are new or different since before.
func (c Content) ChangedFiles(before Content) (paths []string) {
	for _, file := range c.Files {
		if text, had := before.text(file.Path); !had || !bytes.Equal(text, file.Text) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

func (c Content) text(path string) (text []byte, found bool) {
	for _, file := range c.Files {
		if file.Path == path {
			return file.Text, true
		}
	}
	return nil, false
}

// Digest is the same for contents that are the same.
func (c Content) Digest() string {
	hash := sha256.New()
	for _, file := range c.Files {
		fmt.Fprintf(hash, "file %q %q\n", file.Path, file.Text)
	}
	for _, path := range slices.Sorted(maps.Keys(c.Scripts)) {
		fmt.Fprintf(hash, "script %q %q\n", path, c.Scripts[path])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// shortPath leaves out the config's folder, for a path that lies in it.
func (c Content) shortPath(path string) string {
	if relative, err := filepath.Rel(filepath.Dir(c.Path()), path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}
