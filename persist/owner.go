package persist

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

// owner is this process's name in the file. It lives while it holds an
// exclusive lock on a file of that name, which the system drops when the
// process ends, however it ends. Only the writer touches it.
type owner struct {
	id   int64
	dir  string
	lock *flock.Flock // nil until it first holds a call
	file openFile     // the lock's
}

func newOwner(dir string) *owner { return &owner{id: newOwnerID(), dir: dir} }

// newOwnerID never returns 0, which stands for nobody.
func newOwnerID() int64 { return 1 + rand.Int64N(math.MaxInt64-1) }

func (o *owner) path(id int64) string { return filepath.Join(o.dir, strconv.FormatInt(id, 10)) }

// acquire runs under the file's write lock, as does sweep, so a lock file is
// never removed between its making and its locking.
func (o *owner) acquire() error {
	if o.lock != nil {
		return nil
	}
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return err
	}
	o.sweep()
	lock := flock.New(o.path(o.id), flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return err
	}
	file, err := identify(lock.Path())
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	o.lock = lock
	o.file = file
	return nil
}

// check fails if the lock file is gone, as others then take this process for dead.
func (o *owner) check() error {
	if o.lock == nil {
		return nil
	}
	return o.file.check()
}

// sweep removes the lock files of dead owners. One that stays does no harm.
func (o *owner) sweep() {
	entries, _ := os.ReadDir(o.dir)
	for _, entry := range entries {
		if id, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil {
			if alive, err := o.alive(id); err == nil && !alive {
				_ = os.Remove(o.path(id))
			}
		}
	}
}

// alive probes with a shared lock, so that two probes do not mistake each
// other for the owner.
func (o *owner) alive(id int64) (bool, error) {
	probe := flock.New(o.path(id), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, probe.Close())
}

func (o *owner) release() error {
	if o.lock == nil {
		return nil
	}
	err := o.lock.Close()
	_ = os.Remove(o.path(o.id)) // a sweep may have come first
	return err
}

// own locks the file and makes this process an owner.
func (tx *Tx) own() error {
	if err := tx.lock(); err != nil || tx.batch.owning {
		return err
	}
	if err := tx.store.owner.acquire(); err != nil {
		return err
	}
	err := tx.addOwner(tx.me())
	tx.batch.owning = err == nil
	return err
}

func (tx *Tx) addOwner(id int64) error {
	return tx.write("INSERT OR IGNORE INTO owners (id, agent) VALUES (?, ?)", id, tx.agent())
}

func (tx *Tx) me() int64 { return tx.store.owner.id }

func (tx *Tx) agent() string { return tx.store.options.Agent }
