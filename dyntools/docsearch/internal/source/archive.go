package source

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

var (
	errArchivedLink  = errors.New("it is a link or a device, which is not followed in an archive")
	errUnknownFormat = errors.New("it is not a zip, a tar.gz or a document of a known format")
)

// addSingleFile adds a source that is one file: an archive, or else a document.
func (l *Listing) addSingleFile(ctx context.Context, name string, content *io.SectionReader) (err error) {
	buffer := make([]byte, 512)
	_, _ = content.ReadAt(buffer, 0) // a short file leaves zeros, and a later read reports any error
	switch start := string(buffer); {
	case strings.HasPrefix(start, "PK\x03\x04"), strings.HasPrefix(start, "PK\x05\x06"):
		err = l.addZip(content)
	case strings.HasPrefix(start, "\x1f\x8b"):
		err = l.addTarGz(ctx, content)
	case strings.HasPrefix(start[257:], "ustar\x00"), strings.HasPrefix(start[257:], "ustar  \x00"):
		err = l.addTar(ctx, content)
	case !l.options.Wanted(name):
		err = errUnknownFormat
	default:
		l.add(File{Name: strings.TrimLeft(name, "."), size: content.Size(), open: section(content, 0, content.Size())})
	}
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	if l.entries > 0 {
		l.Charset = ""
	}
	return nil
}

func section(of io.ReaderAt, offset, size int64) func(context.Context) (io.ReadCloser, error) {
	return func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(of, offset, size)), nil
	}
}

// entryName reads the backslashes that some Windows programs write as slashes.
func entryName(name string) string { return path.Clean(strings.ReplaceAll(name, `\`, "/")) }

// addZip can trust the stated sizes, as the reader refuses an entry that is longer.
func (l *Listing) addZip(content *io.SectionReader) error {
	input := &limitedReaderAt{content, maxListed}
	archive, err := zip.NewReader(input, content.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	input.left = math.MaxInt64
	room := uint64(l.options.MaxUnpacked)
	for _, entry := range archive.File {
		if entry.UncompressedSize64 > room {
			return l.tooLarge()
		}
		room -= entry.UncompressedSize64
		if err := l.count(); err != nil {
			return err
		}
		if !entry.Mode().IsDir() {
			l.add(zipFile(entry))
		}
	}
	return nil
}

// limitedReaderAt fails once a number of bytes have been read. It bounds the zip reader, which
// reads an archive's whole directory before any entry can be counted.
type limitedReaderAt struct {
	io.ReaderAt
	left int64
}

func (r *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	r.left -= int64(len(p))
	if r.left < 0 {
		return 0, errLongListing
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func zipFile(entry *zip.File) File {
	name := entry.Name
	if !utf8.ValidString(name) {
		// Code page 437 is the zip format's default, and every byte is valid in it.
		name = string(charset.DecodeAs([]byte(name), charmap.CodePage437))
	}
	f := File{
		Name:    entryName(name),
		Version: fmt.Sprintf("%d %x", entry.UncompressedSize64, entry.CRC32),
		size:    int64(entry.UncompressedSize64),
		open:    func(context.Context) (io.ReadCloser, error) { return entry.Open() },
	}
	if !entry.Mode().IsRegular() {
		f.fault = errArchivedLink
	} else if entry.Flags&1 != 0 {
		f.fault = errors.New("it is encrypted")
	}
	return f
}

func (l *Listing) addTarGz(ctx context.Context, content io.Reader) error {
	plain, err := gzip.NewReader(content)
	if err == nil {
		err = l.addTar(ctx, plain)
	}
	if err != nil {
		return err
	}
	// The checksum comes after the archive's padding.
	if _, err := io.CopyN(io.Discard, plain, 1<<20); !errors.Is(err, io.EOF) && !errors.Is(err, gzip.ErrHeader) {
		return err
	}
	return nil
}

// usualHeaders is the room that a tar entry takes besides its content, with a long name.
const usualHeaders = 4 << 10

// addTar copies the documents end to end into one scratch file.
func (l *Listing) addTar(ctx context.Context, content io.Reader) error {
	pack, err := os.CreateTemp(l.options.Scratch, "unpacked-")
	if err != nil {
		return err
	}
	l.closers = append(l.closers, pack.Close)
	// Headers do not count as unpacked content, and the tar reader accepts any number of them in a
	// row. So the input has a limit of its own, which each entry raises by what it should need.
	input := &io.LimitedReader{R: content, N: maxListed}
	archive := tar.NewReader(input)
	buffer := make([]byte, 32<<10)
	room := l.options.MaxUnpacked
	offset := int64(0)
	for ctx.Err() == nil {
		entry, err := archive.Next()
		switch {
		case input.N == 0:
			return errLongListing
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return fmt.Errorf("it holds no tar archive, or not a whole one: %w", err)
		case entry.Size > room:
			return l.tooLarge()
		}
		room -= max(entry.Size, 0)
		input.N += max(entry.Size, 0) + usualHeaders
		if err := l.count(); err != nil {
			return err
		}
		if entry.Typeflag == tar.TypeDir || entry.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		wanted := l.add(tarFile(entry, pack, offset))
		if !wanted {
			continue
		}
		hash := sha256.New()
		if _, err := io.CopyBuffer(io.MultiWriter(pack, hash), archive, buffer); err != nil {
			return fmt.Errorf("unpack %q: %w", entry.Name, err)
		}
		l.Files[len(l.Files)-1].Version = fmt.Sprintf("%.16x", hash.Sum(nil))
		offset += entry.Size
	}
	return context.Cause(ctx)
}

func tarFile(entry *tar.Header, pack io.ReaderAt, offset int64) File {
	f := File{Name: entryName(entry.Name), size: entry.Size, open: section(pack, offset, entry.Size)}
	if entry.Typeflag != tar.TypeReg && entry.Typeflag != tar.TypeGNUSparse {
		f.fault = errArchivedLink
	}
	return f
}
