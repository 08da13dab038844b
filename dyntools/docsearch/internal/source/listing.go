package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// These bound the memory of a listing.
const (
	maxEntries = 1_000_000
	// maxListed is for the names of the documents, and for a zip's directory, in bytes.
	maxListed = 64 << 20
)

var errLongListing = fmt.Errorf("its list of entries is longer than %d MiB", maxListed>>20)

// File is a document in a source.
type File struct {
	// Name is the path within the source, with slashes.
	Name string
	// Version changes when the content does.
	Version string

	size  int64
	fault error // why it cannot be read, if the listing shows that
	open  func(context.Context) (io.ReadCloser, error)
}

// Listing is what a source holds.
type Listing struct {
	// Files are sorted by name, and no name repeats.
	Files []File
	// Others counts the files that are not documents.
	Others int
	// Stamp identifies this state of the source, as an ETag does. It is "" if the source has none.
	Stamp string
	// Charset is the encoding that a web server names for a single document, or "".
	Charset string

	options Options
	remote  bool // each file is a download
	entries int
	listed  int // the bytes of the names in Files
	closers []func() error
}

// Has reports whether a file of that name is among the Files.
func (l *Listing) Has(name string) bool {
	compare := func(f File, name string) int { return strings.Compare(f.Name, name) }
	_, found := slices.BinarySearchFunc(l.Files, name, compare)
	return found
}

// Close releases the listing's open files and connections.
func (l *Listing) Close() {
	for _, release := range l.closers {
		_ = release() // they were only read, or are scratch
	}
}

// Unreadable is the fault of one file, which need not stop the others.
type Unreadable struct{ Cause error }

func (u *Unreadable) Error() string {
	if failed, ok := errors.AsType[*fs.PathError](u.Cause); ok {
		return failed.Err.Error()
	}
	return u.Cause.Error()
}

// add keeps a file if it is a document, and reports whether it is to be read.
func (l *Listing) add(f File) bool {
	name := path.Clean(f.Name)
	switch {
	case path.IsAbs(name) || strings.HasPrefix(name+"/", "../"):
		f.fault = errors.New("its name leads outside the source")
	case slices.ContainsFunc(strings.Split(name, "/"), ignored):
		return false
	case !l.options.Wanted(name):
		l.Others++
		return false
	case f.size > l.options.MaxFile:
		f.fault = l.fileTooLarge()
	}
	if f.fault != nil {
		f.Version = ""
	}
	f.Name = strings.Clone(f.Name) // it may be part of a far longer header
	l.Files = append(l.Files, f)
	l.listed += len(f.Name)
	return f.fault == nil
}

// ignored reports whether a file or a folder is hidden or belongs to a tool, and so is not
// indexed.
func ignored(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || name == "node_modules" || name == "__MACOSX"
}

// count counts one more entry of a bucket or an archive, and fails if the listing is too long.
func (l *Listing) count() error {
	l.entries++
	if l.entries > maxEntries {
		return fmt.Errorf("it has more than %s entries", humanize.Comma(maxEntries))
	}
	if l.listed > maxListed {
		return errLongListing
	}
	return nil
}

// sort sorts the files by name. Of those that share a name it keeps the last, as unpacking
// would.
func (l *Listing) sort() {
	slices.Reverse(l.Files)
	slices.SortStableFunc(l.Files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	l.Files = slices.CompactFunc(l.Files, func(a, b File) bool { return a.Name == b.Name })
}

func (l *Listing) fileTooLarge() error {
	limit := humanize.IBytes(uint64(l.options.MaxFile))
	return fmt.Errorf("it is larger than %s, the limit that max_file_size sets", limit)
}

func (l *Listing) tooLarge() error {
	limit := humanize.IBytes(uint64(l.options.MaxUnpacked))
	return fmt.Errorf("it is larger than %s unpacked, the limit that max_unpacked_size sets", limit)
}

// Digest returns a short hash of data, in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
