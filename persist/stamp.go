package persist

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/edsrzf/mmap-go"
)

// stamp is a small file that gets a new random number after each commit that
// stores a thread or a question. Every call asks whether those may have changed.
// To ask SQLite would double the cost of a quick call, and even to read the file
// would add a fifth, so it is mapped into memory.
type stamp struct {
	file *os.File

	mu     sync.Mutex
	mapped mmap.MMap // nil if the file could not be mapped, or is closed
}

// open never fails: without the file, everything counts as changed each time.
func (s *stamp) open(path string) {
	s.file, _ = os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if s.renew() == nil { // from now on it has its room, even on a full disk
		s.mapped, _ = mmap.MapRegion(s.file, 8, mmap.RDONLY, 0, 0)
	}
}

func (s *stamp) renew() error {
	_, err := s.file.WriteAt(binary.LittleEndian.AppendUint64(nil, rand.Uint64()), 0)
	return err
}

func (s *stamp) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mapped != nil {
		_ = s.mapped.Unmap()
		s.mapped = nil
	}
	_ = s.file.Close()
}

// Stamp returns a number that stays the same for as long as no process changes
// what [Store.Thread] returns, or stores a question.
func (s *Store) Stamp() uint64 {
	s.stamp.mu.Lock()
	defer s.stamp.mu.Unlock()
	if s.stamp.mapped == nil {
		return rand.Uint64()
	}
	return binary.LittleEndian.Uint64(s.stamp.mapped)
}
