package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/toolsidecar/toolsidecar/persist"
)

// owner is this process's name in the file, and its [persist.Liveness]. A process
// lives while it holds an exclusive lock on a file of that name, which the system
// drops when the process ends, however it ends.
type owner struct {
	id       persist.Owner
	dir      string
	lock     *flock.Flock // It is nil until the process first owns something.
	lockFile openFile
}

func (o *owner) Self() persist.Owner { return o.id }

// Alive probes with a shared lock, so that two probes do not mistake each other for the owner.
func (o *owner) Alive(id persist.Owner) (bool, error) {
	probe := flock.New(o.pathOf(id), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, probe.Close())
}

func (o *owner) pathOf(id persist.Owner) string {
	return filepath.Join(o.dir, strconv.FormatInt(int64(id), 10))
}

// takeLock runs under the database's write lock, so no other process removes the
// lock file between its making and its locking.
func (o *owner) takeLock() error {
	if o.lock != nil {
		return nil
	}
	if err := os.MkdirAll(o.dir, 0o700); err != nil {
		return err
	}
	persist.RemoveFilesOfDead(o.dir, o)
	lock := flock.New(o.pathOf(o.id), flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return err
	}
	file, err := identify(lock.Path())
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	o.lock = lock
	o.lockFile = file
	return nil
}

// checkLock fails if the lock file is gone, as others then take this process for dead.
func (o *owner) checkLock() error {
	if o.lock == nil {
		return nil
	}
	return o.lockFile.check()
}

func (o *owner) unlock() error {
	if o.lock == nil {
		return nil
	}
	err := o.lock.Close()
	_ = os.Remove(o.pathOf(o.id)) // Another process may have removed it first.
	return err
}

// addOwner takes the write lock, and gives an owner its row.
func (t *tables) addOwner(id persist.Owner) {
	t.Lock()
	if t.err != nil || id == t.id && t.registered {
		return
	}
	if id == t.id {
		t.fail(t.takeLock())
		t.registered = true
	}
	t.write(`INSERT OR IGNORE INTO owners (id, agent) VALUES (?, ?)`, id, t.agent())
}

func (t *tables) DeadOwners() []persist.Owner {
	return t.dead(`SELECT id FROM owners WHERE agent = ? AND id != ?`)
}

// dead keeps the dead among the owners that a query selects, given the agent and this process.
func (t *tables) dead(query string) []persist.Owner {
	return slices.DeleteFunc(values[persist.Owner](t.session, query, t.agent(), t.id), t.alive)
}

func (t *tables) alive(id persist.Owner) bool {
	alive, err := t.Alive(id)
	t.fail(err)
	return alive
}

// RemoveOwner finds no row if another process came first.
func (t *tables) RemoveOwner(id persist.Owner) int {
	t.write(`UPDATE calls SET active = 0 WHERE owner = ? AND active`, id)
	return value[int](t.session, `DELETE FROM owners WHERE id = ? RETURNING waiting`, id)
}
