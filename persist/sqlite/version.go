package sqlite

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/edsrzf/mmap-go"
)

// versionFile is a small file that gets a new random number after each commit that
// [persist.Reader.Version] tells of. Every call asks whether there has been one.
// To ask SQLite would double the cost of a quick call, and even to read the file
// would add a fifth, so it is mapped into memory.
type versionFile struct {
	file *os.File

	mu     sync.Mutex
	mapped mmap.MMap // nil if the file could not be mapped, or is closed
}

// open never fails: without the file, everything counts as changed each time.
func (v *versionFile) open(path string) {
	v.file, _ = os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if v.renew() == nil { // from now on it has its room, even on a full disk
		v.mapped, _ = mmap.MapRegion(v.file, 8, mmap.RDONLY, 0, 0)
	}
}

func (v *versionFile) renew() error {
	_, err := v.file.WriteAt(binary.LittleEndian.AppendUint64(nil, rand.Uint64()), 0)
	return err
}

func (v *versionFile) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.mapped != nil {
		_ = v.mapped.Unmap()
		v.mapped = nil
	}
	_ = v.file.Close()
}

// Version is part of [persist.Reader].
func (s *Store) Version() uint64 {
	s.version.mu.Lock()
	defer s.version.mu.Unlock()
	if s.version.mapped == nil {
		return rand.Uint64()
	}
	return binary.LittleEndian.Uint64(s.version.mapped)
}

// Revision is part of [persist.Reader]. The reading connection never writes, so every commit is another's to it.
func (s *Store) Revision() (int64, error) {
	found, err := readValues[int64](s, "PRAGMA data_version")
	if err != nil {
		return 0, err
	}
	return found[0], nil
}
