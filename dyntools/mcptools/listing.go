package mcptools

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/moby/sys/atomicwriter"
)

// listing is what is known of a server's tools. It is also the cache's format.
type listing struct {
	Source string       `json:"source"`
	Tools  []definition `json:"tools"`
	// Names are those given, by the server's own, so that a tool keeps its name when
	// one that clashes with it comes or goes.
	Names map[string]string `json:"names"`
	// Opener says that the opener has been offered. It stays, as threads know it.
	Opener bool `json:"opener,omitzero"`
}

func (l listing) with(tools []definition) listing {
	l.Tools = tools
	return l
}

func (l listing) equal(other listing) bool {
	return l.Opener == other.Opener && maps.Equal(l.Names, other.Names) &&
		slices.EqualFunc(l.Tools, other.Tools, func(a, b definition) bool { return bytes.Equal(a, b) })
}

// readListing returns nothing for a file that is missing, damaged or of another
// source: the server's next list replaces it.
func readListing(path, source string) (known listing) {
	if raw, err := os.ReadFile(path); err != nil || decode(raw, &known) != nil || known.Source != source {
		return listing{Source: source}
	}
	return known
}

// write replaces the file at once, since other processes read it.
func (l listing) write(path string) error {
	if path == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, encode(l), 0o600)
}
