package connections

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/zalando/go-keyring"
)

const (
	keyringService = "toolsidecar"
	// itemBytes is how much of a record goes into one item. In base64 that is within the
	// smallest limit of any keyring, which is 2,560 bytes on Windows.
	itemBytes = 1800
)

// keyringAPI is a keyring. Its errors are those of go-keyring.
type keyringAPI interface {
	// reach returns an error if there is plainly no keyring.
	reach() error
	get(item string) (string, error)
	set(item, value string) error
	delete(item string) error
}

// systemKeyring is the keyring of the user's desktop.
type systemKeyring struct{}

func (systemKeyring) get(item string) (string, error) { return keyring.Get(keyringService, item) }
func (systemKeyring) set(item, value string) error    { return keyring.Set(keyringService, item, value) }
func (systemKeyring) delete(item string) error        { return keyring.Delete(keyringService, item) }

// keyringStore keeps a record in the keyring, cut into items that are small enough.
//
// Each write makes items with new names, and lists them in an index file. Replacing that
// file makes the write atomic. The file also shows, without asking the keyring, that a
// record does not exist or has not changed.
type keyringStore struct {
	keyring keyringAPI

	mu    sync.Mutex
	cache map[string]cachedRecord // by base path
}

type cachedRecord struct {
	index string
	data  []byte
}

func newKeyringStore(v keyringAPI) *keyringStore {
	return &keyringStore{keyring: v, cache: map[string]cachedRecord{}}
}

func noKeyring(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the system's keyring cannot be used (%w); "+
		`on a machine with none, set secret_store = "file" at the top of the config`, err)
}

func (k *keyringStore) present() error { return noKeyring(k.keyring.reach()) }

func (k *keyringStore) probe() error {
	if err := k.present(); err != nil {
		return err
	}
	if _, err := k.keyring.get("probe"); !errors.Is(err, keyring.ErrNotFound) {
		return noKeyring(err)
	}
	return nil
}

// read reads the items that the index lists. A writer may replace them meanwhile, which a
// keyring may report with any error. So an error counts only if the index is still the same.
func (k *keyringStore) read(base string) ([]byte, error) {
	var tried string
	var failed error
	for {
		index, err := readFile(base + ".keyring")
		switch {
		case err != nil || len(index) == 0:
			return nil, err
		case string(index) == tried && errors.Is(failed, keyring.ErrNotFound): // A person has deleted the items.
			return nil, nil
		case string(index) == tried:
			return nil, failed
		}
		data, err := k.readItems(base, string(index))
		if err == nil {
			return data, nil
		}
		tried = string(index)
		failed = err
	}
}

func (k *keyringStore) readItems(base, index string) ([]byte, error) {
	k.mu.Lock()
	seen := k.cache[base]
	k.mu.Unlock()
	if seen.index == index {
		return seen.data, nil
	}
	if err := k.present(); err != nil {
		return nil, err
	}
	var encoded strings.Builder
	for _, item := range strings.Fields(index) {
		part, err := k.keyring.get(item)
		if err != nil {
			return nil, noKeyring(err)
		}
		encoded.WriteString(part)
	}
	data, err := base64.StdEncoding.DecodeString(encoded.String())
	if err != nil {
		return nil, errors.New("its items in the keyring are damaged")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.cache[base] = cachedRecord{index, data}
	return data, nil
}

func (k *keyringStore) write(base string, data []byte) error {
	old, err := readFile(base + ".keyring")
	err = errors.Join(err, k.present())
	if err != nil {
		return err
	}
	var items []string
	for part := range slices.Chunk(data, itemBytes) {
		item := filepath.Base(base) + "/" + rand.Text()[:10]
		items = append(items, item)
		if err := k.keyring.set(item, base64.StdEncoding.EncodeToString(part)); err != nil {
			_ = k.deleteItems(items)
			return noKeyring(err)
		}
	}
	if err := replaceFile(base+".keyring", []byte(strings.Join(items, "\n")+"\n")); err != nil {
		_ = k.deleteItems(items)
		return err
	}
	_ = k.deleteItems(strings.Fields(string(old))) // The new record is stored even if this fails.
	return nil
}

func (k *keyringStore) remove(base string) error {
	index, err := readFile(base + ".keyring")
	if err != nil || index == nil {
		return err
	}
	if err := k.present(); err != nil {
		return err
	}
	if err := k.deleteItems(strings.Fields(string(index))); err != nil {
		return err
	}
	return removeFile(base + ".keyring")
}

func (k *keyringStore) deleteItems(items []string) error {
	for _, item := range items {
		if err := k.keyring.delete(item); err != nil && !errors.Is(err, keyring.ErrNotFound) {
			return noKeyring(err)
		}
	}
	return nil
}
