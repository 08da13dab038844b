package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/filewatch"
)

// maxScriptBytes bounds a config's scripts together, since anyone may have written a project's file.
const maxScriptBytes = 512 << 20

// A hash is remembered only for a file that is slow to read, and that has been left alone for longer
// than the tick of any file system's clock.
const (
	minRememberedBytes = 1 << 20
	minRememberedAge   = 2 * time.Second
)

// hashCache spares each call the reading of a large program, such as /usr/bin/node. It is safe for concurrent use.
type hashCache struct {
	known sync.Map // It holds a knownHash for each path.
}

type knownHash struct {
	mark filewatch.Mark
	hash string
}

// of returns the SHA-256 of a script in hex, or "" and no error if there is no such file. It takes the
// script's size from budget, and fails if that is too small.
func (h *hashCache) of(path string, budget *int64) (string, error) {
	file, err := openRegular(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // only read
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if info.Size() > *budget {
		return "", fmt.Errorf("a config's scripts may have %d MiB together", maxScriptBytes>>20)
	}
	*budget -= info.Size()

	mark := filewatch.MarkFrom(info)
	if known, found := h.known.Load(path); found && known.(knownHash).mark.Same(mark) {
		return known.(knownHash).hash, nil
	}
	remember := info.Size() >= minRememberedBytes && mark.ShowsWrites(minRememberedAge)
	sum := sha256.New()
	// Some files of /proc have the size 0 and no end.
	if _, err := io.CopyN(sum, file, info.Size()); err != nil {
		return "", err
	}
	hash := fmt.Sprintf("%x", sum.Sum(nil))
	if remember {
		h.known.Store(path, knownHash{mark, hash})
	}
	return hash, nil
}
