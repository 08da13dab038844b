package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/moby/sys/atomicwriter"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
)

// Record is the last trusted content of one config.
type Record struct {
	Content
	// Binding says that no other content may be used, even at a start. It is true of a project's
	// file, and of a user's config that a sandboxed agent could write.
	Binding bool
}

// Store is a folder with a file for each record. The zero Store has none, and takes none.
type Store struct{ folder string }

// Beside returns the store that belongs to a state file. With "" it is the zero Store.
func Beside(state string) Store {
	if state == "" {
		return Store{}
	}
	state, _ = filepath.Abs(state) // If this fails, so does opening the state.
	return Store{strings.TrimSuffix(state, filepath.Ext(state)) + ".trust"}
}

// Folder returns where the records are.
func (s Store) Folder() string { return s.folder }

// Files returns the files in which a config's record may be. It is kept under each spelling of the
// config's path, so neither another spelling nor a changed link gets past it.
func (s Store) Files(path string) (files []string) {
	if s.folder == "" {
		return nil
	}
	for _, spelling := range spellingsOf(path) {
		sum := sha256.Sum256([]byte(spelling))
		files = append(files, filepath.Join(s.folder, hex.EncodeToString(sum[:16])+".json"))
	}
	return files
}

// stored is a record's file. Paths are bytes, since they need not be UTF-8.
type stored struct {
	Binding bool           `json:"binding"`
	Files   []storedFile   `json:"files"`
	Scripts []storedScript `json:"scripts"`
}

type storedFile struct {
	Path []byte `json:"path"`
	Text []byte `json:"text"`
}

type storedScript struct {
	Path []byte `json:"path"`
	Hash string `json:"hash"`
	Text []byte `json:"text,omitempty"`
}

// Get returns a config's record, or nil. Of two, it is the first that is binding.
func (s Store) Get(path string) (*Record, error) {
	var found *stored
	for _, file := range s.Files(path) {
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		var read stored
		if err == nil {
			err = jsonv2.Unmarshal(data, &read)
		}
		if err != nil {
			return nil, fmt.Errorf("the record of what was trusted, %s, cannot be read: %w", file, err)
		}
		if found == nil || read.Binding && !found.Binding {
			found = &read
		}
	}
	if found == nil {
		return nil, nil
	}
	return found.record(), nil
}

func (s *stored) record() *Record {
	r := &Record{Binding: s.Binding, Content: Content{Scripts: map[string]string{}, Texts: map[string][]byte{}}}
	for _, file := range s.Files {
		r.Files = append(r.Files, config.File{Path: string(file.Path), Text: file.Text})
	}
	for _, script := range s.Scripts {
		r.Scripts[string(script.Path)] = script.Hash
		if len(script.Text) > 0 {
			r.Texts[string(script.Path)] = script.Text
		}
	}
	return r
}

// Put replaces a config's record.
func (s Store) Put(path string, r Record) error {
	if s.folder == "" {
		return errors.New("there is no folder to keep trust in; name a state file with --state")
	}
	out := stored{Binding: r.Binding}
	for _, file := range r.Files {
		out.Files = append(out.Files, storedFile{[]byte(file.Path), file.Text})
	}
	for script, hash := range r.Scripts {
		out.Scripts = append(out.Scripts, storedScript{[]byte(script), hash, r.Texts[script]})
	}
	data, err := jsonv2.Marshal(out)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return fmt.Errorf("record the trust: %w", err)
	}
	for _, file := range s.Files(path) {
		if err := atomicwriter.WriteFile(file, data, 0o600); err != nil {
			return fmt.Errorf("record the trust: %w", err)
		}
	}
	return nil
}

// Remove forgets a config's record, and reports whether there was one.
func (s Store) Remove(path string) (removed bool, err error) {
	for _, file := range s.Files(path) {
		err := os.Remove(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return removed, fmt.Errorf("revoke the trust: %w", err)
		}
		removed = removed || err == nil
	}
	return removed, nil
}
