// Package filewatch tells when a few files have been changed, and are no longer being written.
//
// It is polled, and looks at the files themselves. Unlike the system's notifications, that needs no
// special case for an editor that renames, a link that is turned elsewhere, a folder that is made
// later, or a network file system.
package filewatch

import (
	"io/fs"
	"os"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol/writable"
)

// Mark is what a file looked like at one moment. The zero Mark is that of a missing file.
type Mark struct{ info fs.FileInfo }

// MarkOf looks at a file, through any links.
func MarkOf(path string) Mark {
	info, err := os.Stat(path)
	if err != nil {
		return Mark{}
	}
	return Mark{info}
}

// MarkFrom returns the mark of a file that has been looked at already.
func MarkFrom(info fs.FileInfo) Mark { return Mark{info} }

// ShowsWrites reports whether any later write will give the file another mark, even if the writer puts
// the file's time back. tick is the least step of the file system's clock.
func (m Mark) ShowsWrites(tick time.Duration) bool {
	changed := changeTime(m.info)
	return !changed.IsZero() && time.Since(changed) > tick
}

// Same reports whether two marks show no sign of a change.
func (m Mark) Same(other Mark) bool {
	a, b := m.info, other.info
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	sameTimes := a.ModTime().Equal(b.ModTime()) && changeTime(a).Equal(changeTime(b))
	return os.SameFile(a, b) && a.Size() == b.Size() && sameTimes
}

// Set follows some files. It is not safe for concurrent use.
type Set struct {
	quiet time.Duration
	files map[string]*file
}

type file struct {
	mark  Mark
	since time.Time // The file has had its mark from then on.
	taken bool      // It has been read since.
}

// New returns a set in which a file counts as saved once it has been left alone for quiet.
func New(quiet time.Duration) *Set { return &Set{quiet: quiet, files: map[string]*file{}} }

// Follow replaces the set's paths. One that is new to it counts as changed.
func (s *Set) Follow(paths []string, now time.Time) {
	files := map[string]*file{}
	for _, path := range paths {
		files[path] = s.files[path]
		if files[path] == nil {
			files[path] = firstLook(path, now)
		}
	}
	s.files = files
}

// firstLook goes by the file's own time, since nobody has watched it.
func firstLook(path string, now time.Time) *file {
	f := &file{mark: MarkOf(path)}
	if info := f.mark.info; info != nil {
		f.since = now.Add(-max(0, now.Sub(info.ModTime())))
	}
	return f
}

// Status is how a set's files stand.
type Status struct {
	// Changed says that a file differs from when [Set.Take] was last called.
	Changed bool
	// Saved says that each such file has been left alone for long enough, and is not open for writing.
	Saved bool
	// Open is one that has been left alone, but is still open for writing.
	Open string
}

// Look looks at each file. Only on Linux can it tell that a file is open for writing.
func (s *Set) Look(now time.Time) Status {
	status := Status{Saved: true}
	for path, f := range s.files {
		if mark := MarkOf(path); !mark.Same(f.mark) {
			*f = file{mark: mark, since: now}
		}
		if f.taken {
			continue
		}
		status.Changed = true
		if now.Sub(f.since) < s.quiet {
			status.Saved = false
		} else if f.mark.info != nil && f.mark.info.Mode().IsRegular() && openForWriting(path) {
			status.Saved = false
			status.Open = path
		}
	}
	return status
}

func openForWriting(path string) bool {
	lease, err := writable.TakeLease(path)
	lease.Release()
	return err != nil
}

// Take notes that the files are about to be read as they were last seen. If the next
// [Set.Look] finds no change, what was read is whole.
func (s *Set) Take() {
	for _, f := range s.files {
		f.taken = true
	}
}
