// Package digests lets a process recognize a secret that only another process has
// held. The holder leaves salted digests of the secret in a folder, and any process can
// look for a text's parts among them.
//
// A digest does not give its secret away, but it does confirm a guess at it. So the
// folder is as private as the state file.
package digests

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
)

const (
	// maxSecrets is how many secrets a folder keeps: those that were last recorded.
	maxSecrets = 512
	// maxTail is how many bytes at the end of a form are used to look it up. It bounds
	// the hashing that a search does at each byte of a text.
	maxTail = 32

	saltName  = "salt"
	extension = ".json"
)

// form is the digests of one way to write a secret, such as its base64. A secret's file
// holds a list of them.
type form struct {
	Length int    `json:"length"`
	Tail   uint64 `json:"tail"`
	Whole  uint64 `json:"whole"`
}

func digest(salt []byte, text string) uint64 {
	var buffer [2 * maxTail]byte
	sum := sha256.Sum256(append(append(buffer[:0], salt...), text...))
	return binary.BigEndian.Uint64(sum[:])
}

// Record adds secrets to a folder, which it makes if need be. Each comes with the
// forms in which it is to be recognized.
func Record(folder string, secrets map[string][]string) error {
	if len(secrets) == 0 {
		return nil
	}
	salt, err := saltOf(folder)
	if err != nil {
		return err
	}
	added := false
	for secret, texts := range secrets {
		path := filepath.Join(folder, fmt.Sprintf("%016x%s", digest(salt, secret), extension))
		now := time.Now()
		err := os.Chtimes(path, now, now) // The time keeps a secret in use from being pruned.
		if errors.Is(err, fs.ErrNotExist) {
			added = true
			err = atomicwriter.WriteFile(path, encode(salt, texts), 0o600)
		}
		if err != nil {
			return err
		}
	}
	if added {
		return prune(folder)
	}
	return nil
}

func encode(salt []byte, texts []string) []byte {
	var forms []form
	for _, text := range texts {
		tail := text[max(0, len(text)-maxTail):]
		forms = append(forms, form{Length: len(text), Tail: digest(salt, tail), Whole: digest(salt, text)})
	}
	content, _ := json.Marshal(forms) // Numbers cannot fail to marshal.
	return content
}

// saltOf returns the folder's salt, and makes one if it has none.
func saltOf(folder string) ([]byte, error) {
	path := filepath.Join(folder, saltName)
	salt, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return salt, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	draft := filepath.Join(folder, "draft-"+rand.Text())
	if err := atomicwriter.WriteFile(draft, []byte(rand.Text()[:20]), 0o600); err != nil {
		return nil, err
	}
	// A link, unlike a rename, does not replace the salt of a process that came first.
	err = os.Link(draft, path)
	_ = os.Remove(draft)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// list returns the files of a folder's secrets.
func list(folder string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(folder)
	isOther := func(entry fs.DirEntry) bool { return !strings.HasSuffix(entry.Name(), extension) }
	return slices.DeleteFunc(entries, isOther), err
}

// prune removes the secrets that were recorded longest ago, down to maxSecrets.
func prune(folder string) error {
	entries, err := list(folder)
	if err != nil || len(entries) <= maxSecrets {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		file, err := entry.Info()
		if err == nil { // Otherwise another process has just removed it.
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files[min(len(files), maxSecrets):] {
		_ = os.Remove(filepath.Join(folder, file.Name())) // One that stays does no harm.
	}
	return nil
}

// Set is what a folder held when it was loaded. The zero value knows no secret.
type Set struct {
	salt        []byte
	byTail      map[uint64][]form
	tailLengths []int
}

// Load reads a folder. One that does not exist holds no secret.
func Load(folder string) (Set, error) {
	salt, err := os.ReadFile(filepath.Join(folder, saltName))
	if errors.Is(err, fs.ErrNotExist) {
		return Set{}, nil
	}
	if err != nil {
		return Set{}, err
	}
	entries, err := list(folder)
	if err != nil {
		return Set{}, err
	}
	set := Set{salt: salt, byTail: map[uint64][]form{}}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		content, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Set{}, err
		}
		if !set.add(content) {
			_ = os.Remove(path) // It is damaged. The next process that has its secret writes it again.
		}
	}
	return set, nil
}

// add adds the content of a secret's file, and reports whether it is valid.
func (s *Set) add(content []byte) bool {
	var forms []form
	err := json.Unmarshal(content, &forms)
	if err != nil || slices.ContainsFunc(forms, func(f form) bool { return f.Length <= 0 }) {
		return false
	}
	for _, f := range forms {
		s.byTail[f.Tail] = append(s.byTail[f.Tail], f)
		length := min(f.Length, maxTail)
		if !slices.Contains(s.tailLengths, length) {
			s.tailLengths = append(s.tailLengths, length)
		}
	}
	return true
}

// FoundIn reports whether any part of a text is a recorded secret.
func (s Set) FoundIn(text string) bool {
	for _, length := range s.tailLengths {
		for end := length; end <= len(text); end++ {
			for _, f := range s.byTail[digest(s.salt, text[end-length:end])] {
				if f.Length <= end && digest(s.salt, text[end-f.Length:end]) == f.Whole {
					return true
				}
			}
		}
	}
	return false
}
