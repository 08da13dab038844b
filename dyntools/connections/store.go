package connections

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"
)

// store keeps records, each under a base path to which it adds an extension of its own. A
// reader needs no lock: it sees a record whole, as it was before a write or after.
type store interface {
	// read returns nil if there is no record.
	read(base string) ([]byte, error)
	write(base string, data []byte) error
	remove(base string) error
	// present returns at once, with an error if the store is plainly not there.
	present() error
	// probe tries the store, which may ask a person to unlock it.
	probe() error
}

// fileStore keeps each record in a file that only its owner can read.
type fileStore struct{}

func (fileStore) read(base string) ([]byte, error)     { return readFile(base + ".json") }
func (fileStore) write(base string, data []byte) error { return replaceFile(base+".json", data) }
func (fileStore) remove(base string) error             { return removeFile(base + ".json") }
func (fileStore) present() error                       { return nil }
func (fileStore) probe() error                         { return nil }

func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// replaceFile writes a file in one step. The caller must hold the record's lock.
func replaceFile(path string, data []byte) error {
	removeDrafts(path)
	if err := atomicwriter.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	// Make the new name durable too, on the systems that can sync a folder.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}

// removeFile removes a file if it exists. The caller must hold the record's lock.
func removeFile(path string) error {
	removeDrafts(path)
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// removeDrafts removes the temporary files that a crash in the middle of a write has
// left behind, since they hold a credential too.
func removeDrafts(path string) {
	_ = os.Remove(path + ".new") // Earlier releases used this name.
	folder := filepath.Dir(path)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		// atomicwriter adds this prefix and a random number to the file's name.
		if strings.TrimRight(entry.Name(), "0123456789") == ".tmp-"+filepath.Base(path) {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
