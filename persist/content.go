package persist

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Large content lies in files beside the database, each named for its SHA-256
// sum, which artifacts and results share. A file is made before the row that
// names it, so a [Hold] keeps sweeps away in between.
const (
	contentLock   = "lock"
	contentScheme = "content:"
	lockRetry     = 5 * time.Millisecond
)

func (s *Store) contentDir() string { return s.file + "-content" }

// ContentPath returns the path of the file that has a sum.
func (s *Store) ContentPath(sum Digest) string {
	return filepath.Join(s.contentDir(), hex.EncodeToString(sum[:]))
}

// ContentURL returns what stands for a data URL in a stored [Result].
func ContentURL(mediaType string, sum Digest) string {
	return fmt.Sprintf("%s%s;sha256,%x", contentScheme, mediaType, sum)
}

// ParseContentURL undoes [ContentURL], and reports false for any other text.
func ParseContentURL(url string) (mediaType string, sum Digest, ok bool) {
	rest, ok := strings.CutPrefix(url, contentScheme)
	if !ok {
		return "", sum, false
	}
	mediaType, name, _ := strings.Cut(rest, ";sha256,")
	sum, ok = parseSum(name)
	return mediaType, sum, ok
}

func parseSum(name string) (sum Digest, ok bool) {
	decoded, err := hex.DecodeString(name)
	copy(sum[:], decoded)
	return sum, err == nil && len(decoded) == len(sum)
}

// Hold is the right to add content. No process sweeps while any has one. Its
// methods work on the caller's goroutine.
type Hold struct {
	store *Store
	lock  *flock.Flock
}

// Hold waits for a sweep that is under way. Release it soon.
func (s *Store) Hold() (*Hold, error) {
	if err := os.MkdirAll(s.contentDir(), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), max(s.options.LockTimeout, time.Second))
	defer cancel()
	h := &Hold{s, s.newContentLock()}
	if _, err := h.lock.TryRLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock %s: %w", h.lock.Path(), err)
	}
	return h, nil
}

func (s *Store) newContentLock() *flock.Flock {
	return flock.New(filepath.Join(s.contentDir(), contentLock), flock.SetPermissions(0o600))
}

// Put returns once data is on disk.
func (h *Hold) Put(data []byte) (Digest, error) {
	sum := Digest(sha256.Sum256(data))
	path := h.store.ContentPath(sum)
	if info, err := os.Stat(path); err != nil || info.Size() != int64(len(data)) {
		if err := writeWhole(path, data); err != nil {
			return sum, err
		}
	}
	// Whoever made the file or its folder may have died before this step.
	return sum, errors.Join(syncDir(filepath.Dir(path)), syncDir(filepath.Dir(h.store.file)))
}

func writeWhole(path string, data []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // or else a sweep will
	}
	return err
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which has no such call
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Release ends the hold once the operations that are queued have been written,
// those that the store must insist on included. It returns at once.
func (h *Hold) Release() { h.store.enqueue(h.releasing()) }

func (h *Hold) releasing() operation {
	return operation{run: func(*Tx) error { return nil }, done: func(err error) {
		if a := &h.store.arrears; !errors.Is(err, errClosed) && len(a.later) > 0 {
			a.later = append(a.later, h.releasing())
			return
		}
		_ = h.lock.Close()
	}}
}

// ReadContent returns the bytes that have a sum.
func (s *Store) ReadContent(sum Digest) ([]byte, error) {
	data, err := os.ReadFile(s.ContentPath(sum))
	if err == nil && sha256.Sum256(data) != sum {
		return nil, fmt.Errorf("the file %s is damaged", s.ContentPath(sum))
	}
	return data, err
}

// referTo keeps the content of a call's result for as long as the call.
func (tx *Tx) referTo(call int64, result Result) error {
	for _, item := range result.Items {
		if _, sum, ok := ParseContentURL(item.ImageURL + item.AudioURL); ok {
			if err := tx.write(`INSERT OR IGNORE INTO call_contents (call, content) VALUES (?, ?)`, call, sum[:]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Sweep removes the content that no committed row of any agent names. It works
// on the caller's goroutine, and leaves it to a later one if holds outlast a second.
func (s *Store) Sweep(ctx context.Context) error {
	entries, err := os.ReadDir(s.contentDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if names, err = s.unnamed(ctx, names); len(names) == 0 {
		return err
	}
	lock := s.newContentLock()
	waiting, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, lockRetry); errors.Is(err, context.DeadlineExceeded) {
		return nil
	} else if err != nil {
		return err
	}
	names, err = s.unnamed(ctx, names) // only now is the answer final
	for _, name := range names {
		if failed := os.Remove(filepath.Join(s.contentDir(), name)); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return errors.Join(err, lock.Close())
}

// unnamed keeps the names of unfinished files, and of content that no row names.
func (s *Store) unnamed(ctx context.Context, names []string) (loose []string, err error) {
	const query = `SELECT EXISTS (SELECT 1 FROM artifacts WHERE content = ?1) OR EXISTS (SELECT 1 FROM call_contents WHERE content = ?1)`
	if err := s.files.check(); err != nil { // The folder may be another database's by now.
		return nil, s.describe(err)
	}
	for _, name := range names {
		named := !strings.HasPrefix(name, "partial-")
		if sum, ok := parseSum(name); ok {
			if err := s.db.QueryRowContext(context.WithoutCancel(ctx), query, sum[:]).Scan(&named); err != nil {
				return nil, s.describe(err)
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if !named {
			loose = append(loose, name)
		}
	}
	return loose, nil
}
