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
	// itemBytes fits, in base64, the smallest item of any keyring: Windows's 2,560 bytes.
	itemBytes = 1800
)

// vault is a keyring. Its errors are those of go-keyring.
type vault interface {
	reach() error
	get(item string) (string, error)
	set(item, value string) error
	delete(item string) error
}

// systemKeyring is the user's own.
type systemKeyring struct{}

func (systemKeyring) get(item string) (string, error) { return keyring.Get(keyringService, item) }
func (systemKeyring) set(item, value string) error    { return keyring.Set(keyringService, item, value) }
func (systemKeyring) delete(item string) error        { return keyring.Delete(keyringService, item) }

// keyringStore cuts a record into items of new names, which an index file lists.
// Replacing that file is what makes a write atomic. It also spares the keyring
// every read of a record that does not exist or has not changed.
type keyringStore struct {
	vault vault

	mu   sync.Mutex
	seen map[string]indexed // by stem
}

type indexed struct {
	index string
	data  []byte
}

func newKeyringStore(v vault) *keyringStore {
	return &keyringStore{vault: v, seen: map[string]indexed{}}
}

func noKeyring(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf(`the system's keyring cannot be used (%w); on a machine with none, set secret_store = "file" at the top of the config`, err)
}

func (k *keyringStore) present() error { return noKeyring(k.vault.reach()) }

func (k *keyringStore) probe() error {
	if err := k.present(); err != nil {
		return err
	}
	if _, err := k.vault.get("probe"); !errors.Is(err, keyring.ErrNotFound) {
		return noKeyring(err)
	}
	return nil
}

// read starts again if a writer has replaced the items meanwhile, which a keyring
// may report with any error.
func (k *keyringStore) read(stem string) ([]byte, error) {
	var tried string
	var failed error
	for {
		index, err := readFile(stem + ".keyring")
		switch {
		case err != nil || len(index) == 0:
			return nil, err
		case string(index) == tried && errors.Is(failed, keyring.ErrNotFound): // a person has deleted them
			return nil, nil
		case string(index) == tried:
			return nil, failed
		}
		tried = string(index)
		var data []byte
		if data, failed = k.gather(stem, tried); failed == nil {
			return data, nil
		}
	}
}

func (k *keyringStore) gather(stem, index string) ([]byte, error) {
	k.mu.Lock()
	seen := k.seen[stem]
	k.mu.Unlock()
	if seen.index == index {
		return seen.data, nil
	}
	if err := k.present(); err != nil {
		return nil, err
	}
	var encoded strings.Builder
	for _, item := range strings.Fields(index) {
		part, err := k.vault.get(item)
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
	k.seen[stem] = indexed{index, data}
	return data, nil
}

func (k *keyringStore) write(stem string, data []byte) error {
	old, err := readFile(stem + ".keyring")
	if err = errors.Join(err, k.present()); err != nil {
		return err
	}
	var items []string
	for part := range slices.Chunk(data, itemBytes) {
		items = append(items, filepath.Base(stem)+"/"+rand.Text()[:10])
		if err := k.vault.set(items[len(items)-1], base64.StdEncoding.EncodeToString(part)); err != nil {
			_ = k.discard(items)
			return noKeyring(err)
		}
	}
	if err := replaceFile(stem+".keyring", []byte(strings.Join(items, "\n")+"\n")); err != nil {
		_ = k.discard(items)
		return err
	}
	_ = k.discard(strings.Fields(string(old))) // the new record stands either way
	return nil
}

func (k *keyringStore) remove(stem string) error {
	index, err := readFile(stem + ".keyring")
	if err != nil || index == nil {
		return err
	}
	if err := k.present(); err != nil {
		return err
	}
	if err := k.discard(strings.Fields(string(index))); err != nil {
		return err
	}
	return removeFile(stem + ".keyring")
}

func (k *keyringStore) discard(items []string) error {
	for _, item := range items {
		if err := k.vault.delete(item); err != nil && !errors.Is(err, keyring.ErrNotFound) {
			return noKeyring(err)
		}
	}
	return nil
}
