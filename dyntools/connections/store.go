package connections

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// store keeps records, each under the stem of a path. A reader needs no lock: it
// sees a record whole, as it was before a write or after.
type store interface {
	// read returns nil if there is no record.
	read(stem string) ([]byte, error)
	write(stem string, data []byte) error
	remove(stem string) error
	// present returns at once, with an error if the store is plainly not there.
	present() error
	// probe tries the store, which may ask a person to unlock it.
	probe() error
}

// fileStore keeps each record in a file that only its owner can read.
type fileStore struct{}

func (fileStore) read(stem string) ([]byte, error)     { return readFile(stem + ".json") }
func (fileStore) write(stem string, data []byte) error { return replaceFile(stem+".json", data) }
func (fileStore) remove(stem string) error             { return removeFile(stem + ".json") }
func (fileStore) present() error                       { return nil }
func (fileStore) probe() error                         { return nil }

func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// replaceFile needs the record's lock. The draft has a fixed name, so that what a
// crash leaves of it goes with the next write or removal.
func replaceFile(path string, data []byte) error {
	draft := path + ".new"
	_ = os.Remove(draft)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return err
	}
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close() // not every system syncs a folder
	}
	return nil
}

func removeFile(path string) error {
	_ = os.Remove(path + ".new")
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
