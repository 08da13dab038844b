package sqlite

import (
	"cmp"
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
	"github.com/moby/sys/atomicwriter"

	"github.com/toolsidecar/toolsidecar/persist"
)

// Blobs are files in a folder beside the database. A hold is a shared lock on a file
// in that folder, and a sweep takes the same lock exclusively.
const (
	folderLock = "lock"
	lockRetry  = 5 * time.Millisecond
)

func (s *Store) blobDir() string { return s.file + "-content" }

func newFolderLock(dir string) *flock.Flock {
	return flock.New(filepath.Join(dir, folderLock), flock.SetPermissions(0o600))
}

// LocateBlob returns the path of a blob's file.
func (s *Store) LocateBlob(sum persist.Digest) string {
	return filepath.Join(s.blobDir(), hex.EncodeToString(sum[:]))
}

// ReadBlob checks the sum of what it reads.
func (s *Store) ReadBlob(sum persist.Digest) ([]byte, error) {
	data, err := os.ReadFile(s.LocateBlob(sum))
	if err == nil && sha256.Sum256(data) != sum {
		return nil, fmt.Errorf("the file %s is damaged", s.LocateBlob(sum))
	}
	return data, err
}

type blobHold struct {
	store *Store
	lock  *flock.Flock
}

// HoldBlobs waits for a sweep that is under way.
func (s *Store) HoldBlobs() (persist.BlobHold, error) {
	lock, err := s.holdFolder(s.blobDir())
	if err != nil {
		return nil, err
	}
	return blobHold{store: s, lock: lock}, nil
}

// holdFolder keeps sweeps out of a folder until the lock is closed.
func (s *Store) holdFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), max(s.options.LockTimeout, time.Second))
	defer cancel()
	lock := newFolderLock(dir)
	if _, err := lock.TryRLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return lock, nil
}

func (h blobHold) Release() { _ = h.lock.Close() }

func (h blobHold) Put(data []byte) (persist.Digest, error) {
	sum := persist.Digest(sha256.Sum256(data))
	path := h.store.LocateBlob(sum)
	if info, err := os.Stat(path); err != nil || info.Size() != int64(len(data)) {
		if err := atomicwriter.WriteFile(path, data, 0o600); err != nil {
			return sum, err
		}
	}
	// Whoever made the file or its folder may have died before this step.
	return sum, errors.Join(syncDir(filepath.Dir(path)), syncDir(filepath.Dir(h.store.file)))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // It has no such call.
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// SweepBlobs gives up if the holds of others last for over a second.
func (s *Store) SweepBlobs(ctx context.Context) error {
	return sweepFolder(ctx, s.blobDir(), s.unusedBlobs)
}

// sweepFolder removes the entries that unused picks, at a time when nobody holds the folder.
func sweepFolder(
	ctx context.Context, dir string, unused func(context.Context, []fs.DirEntry) ([]fs.DirEntry, error),
) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if entries, err = unused(ctx, entries); len(entries) == 0 {
		return err
	}
	lock := newFolderLock(dir)
	waiting, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, lockRetry); errors.Is(err, context.DeadlineExceeded) {
		return nil
	} else if err != nil {
		return err
	}
	entries, err = unused(ctx, entries) // Only now is the answer final.
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return errors.Join(err, lock.Close())
}

// unusedBlobs keeps the unfinished files, and the blobs that no row names.
func (s *Store) unusedBlobs(ctx context.Context, entries []fs.DirEntry) (unused []fs.DirEntry, err error) {
	const query = `SELECT 1 FROM artifacts WHERE content = ?1
		UNION ALL SELECT 1 FROM call_contents WHERE content = ?1 LIMIT 1`
	if err := s.files.check(); err != nil { // The folder may be another database's by now.
		return nil, s.describe(err)
	}
	for _, entry := range entries {
		used := !isUnfinished(entry.Name())
		if sum, ok := persist.ParseDigest(entry.Name()); ok {
			var rows []int
			rows, err = readValues[int](s, query, sum[:])
			used = len(rows) > 0
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if !used {
			unused = append(unused, entry)
		}
	}
	return unused, nil
}

// isUnfinished knows the names of atomicwriter's temporary files, and those of format 1.
func isUnfinished(name string) bool {
	return strings.HasPrefix(name, ".tmp-") || strings.HasPrefix(name, "partial-")
}
