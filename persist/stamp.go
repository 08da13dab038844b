package persist

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
)

// stamp is a small file that gets a new random number after each commit that
// stores a thread or a question. Every call asks whether those may have changed,
// and to ask SQLite would take as long as the whole of a quick call.
type stamp struct {
	file *os.File // nil if it could not be opened
}

// openStamp never fails: without the file, everything counts as changed each time.
func openStamp(path string) stamp {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return stamp{}
	}
	s := stamp{file}
	s.renew() // from now on it has its room, even on a full disk
	return s
}

func (s stamp) renew() {
	_, _ = s.file.WriteAt(binary.LittleEndian.AppendUint64(nil, rand.Uint64()), 0) // an empty file cannot be read either
}

func (s stamp) close() { _ = s.file.Close() }

// Stamp returns a number that stays the same for as long as no process changes
// what [Store.Thread] returns, or stores a question.
func (s *Store) Stamp() uint64 {
	var stored [8]byte
	if _, err := s.stamp.file.ReadAt(stored[:], 0); err != nil {
		return rand.Uint64()
	}
	return binary.LittleEndian.Uint64(stored[:])
}
