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
	// Names maps the server's own names to those served. They are kept so that a tool's
	// name does not change when another one that clashes with it comes or goes.
	Names map[string]string `json:"names"`
	// ConnectTool says that [view.connectTool] has been served. It is then served for
	// good, since threads may have been declared with it.
	ConnectTool bool     `json:"opener,omitzero"`
	Features    features `json:"features,omitzero"`
}

func (l listing) with(tools toolList) listing {
	l.Tools = tools.items
	l.Features = tools.features
	return l
}

func (l listing) equal(other listing) bool {
	return l.ConnectTool == other.ConnectTool && l.Features == other.Features &&
		maps.Equal(l.Names, other.Names) && sameDefinitions(l.Tools, other.Tools)
}

func sameDefinitions(one, other []definition) bool {
	return slices.EqualFunc(one, other, func(a, b definition) bool { return bytes.Equal(a, b) })
}

// readListing reads the cache. It returns an empty listing if the file is missing, damaged
// or of another source. The server's next list then replaces the file.
func readListing(path, source string) listing {
	var known listing
	raw, err := os.ReadFile(path)
	if err != nil || decode(raw, &known) != nil || known.Source != source {
		return listing{Source: source}
	}
	return known
}

// write replaces the file in one step, since other processes read it.
func (l listing) write(path string) error {
	if path == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, encode(l), 0o600)
}
