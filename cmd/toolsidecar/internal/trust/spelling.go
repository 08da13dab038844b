package trust

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// LeadsTo reports whether a config's path leads to another, so that the two have one record.
func LeadsTo(path, other string) bool { return slices.Contains(spellingsOf(path), other) }

// spellingsOf returns a path, and what it becomes as each of its links is followed in turn. The steps
// between the first and the last matter when an agent has put a link in the place of a trusted file.
//
// A project's file that is a link is not followed, or it would borrow another project's trust.
func spellingsOf(path string) []string {
	spellings := []string{path}
	for range maxLinks {
		link := firstLink(path)
		if link == "" || link == path && filepath.Base(path) == config.ProjectFile {
			break
		}
		target, err := os.Readlink(link)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(link), target)
		}
		path = filepath.Join(target, path[len(link):])
		if !slices.Contains(spellings, path) {
			spellings = append(spellings, path)
		}
	}
	return spellings
}

// firstLink returns the shortest start of a path that is a link, or "".
func firstLink(path string) (link string) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Readlink(path); err == nil {
			link = path
		}
	}
	return link
}
