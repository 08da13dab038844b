//go:build linux

package power

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// The files that SQLite writes through its VFS. The -shm file is not among them, so no
// image has one. The rollback journal is used only to put a new database in WAL mode.
const (
	databaseName = "state.db"
	logName      = databaseName + "-wal"
	journalName  = databaseName + "-journal"
)

// stall is how long the last operation hangs before the power goes. A reply or an effect
// that did not wait for that operation gets out meanwhile, and so is caught.
const stall = 500 * time.Microsecond

// image is what a disk holds while the power is off: the content of each file, by name.
type image map[string][]byte

// disk is the model of the state's folder, from one start of the machine to the next cut.
//
// The runtime is not told of the cut, and goes on with the real files until it is
// closed. None of that counts: the model no longer changes, and the host and the
// tools act only through [disk.whileOn].
type disk struct {
	folder     string
	syncingOff bool
	off        chan struct{} // It is closed by the cut.

	mu     sync.Mutex
	dice   *rand.Rand
	fuse   fuse
	stage  stage
	names  map[string]*file // the folder as the runtime sees it
	synced map[string]*file // the folder as of its last sync
	counts tally
	left   image // what the cut left; nil until then
}

// newDisk puts an image in a new folder below parent, and has the shim watch it.
func newDisk(parent string, start image, dice *rand.Rand, syncingOff bool) (*disk, error) {
	folder, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	d := &disk{
		folder:     folder,
		syncingOff: syncingOff,
		off:        make(chan struct{}),
		dice:       dice,
		fuse:       newFuse(dice),
		stage:      recovering,
		names:      map[string]*file{},
		counts:     tally{},
	}
	if syncingOff { // There is no sync to aim at.
		d.fuse = newPlainFuse(dice)
	}
	if len(start[databaseName]) == 0 {
		d.stage = creating
	}
	for name, content := range start {
		d.names[name] = &file{synced: content}
		if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	d.synced = maps.Clone(d.names)
	shim.disks.Store(folder, d)
	return d, nil
}

func (d *disk) statePath() string { return filepath.Join(d.folder, databaseName) }

// discard removes the real files.
func (d *disk) discard() error {
	shim.disks.Delete(d.folder)
	return os.RemoveAll(d.folder)
}

// whileOn runs f unless the power is off, and reports whether it did. No cut falls inside f.
func (d *disk) whileOn(f func()) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left != nil {
		return false
	}
	f()
	return true
}

func (d *disk) enter(s stage) {
	d.whileOn(func() { d.stage = s })
}

// during cuts the power if this is the operation that the fuse waits for.
func (d *disk) during(op operation) {
	blown := false
	d.whileOn(func() { blown = d.fuse.burn(d.stage, op) })
	if blown {
		time.Sleep(stall)
		d.cut(op)
	}
}

// cut turns the power off, if it is still on.
func (d *disk) cut(op operation) {
	d.whileOn(func() {
		d.counts[cutKind(d.stage, op)]++
		d.left = d.crashLocked()
		close(d.off)
	})
}

func (d *disk) crashLocked() image {
	// The high chances matter: a commit survives only if every one of its writes does.
	chances := []float64{0, 0.5, 0.9, 0.98, 1}
	chance := chances[d.dice.IntN(len(chances))]
	left := image{}
	for _, name := range []string{databaseName, logName, journalName} {
		f := d.names[name]
		if f != d.synced[name] && d.dice.IntN(2) == 0 {
			d.counts["unsynced creations and removals undone"]++
			f = d.synced[name]
		}
		if f != nil {
			left[name] = f.crash(d.dice, chance, d.counts)
		}
	}
	return left
}

func (d *disk) remove(name string, syncFolder bool) {
	d.whileOn(func() { delete(d.names, name) })
	d.during(fileRemoval)
	if syncFolder {
		d.whileOn(func() { d.synced = maps.Clone(d.names) })
	}
}

// handle is a file that one of SQLite's connections has open.
type handle struct {
	disk        *disk
	name        string
	file        *file // It is nil if the file was opened after the cut.
	syncsFolder bool  // The next sync also syncs the folder.
}

func (d *disk) open(name string, syncsFolder bool) *handle {
	h := &handle{disk: d, name: name, syncsFolder: syncsFolder}
	d.whileOn(func() {
		if d.names[name] == nil {
			d.names[name] = &file{}
		}
		h.file = d.names[name]
	})
	return h
}

func (h *handle) write(offset int, data []byte) {
	h.add(change{offset: offset, data: data})
	h.disk.during(writeTo(h.name, offset))
}

func (h *handle) truncate(size int) {
	h.add(change{offset: size})
	h.disk.during(truncation)
}

func (h *handle) add(c change) {
	h.disk.whileOn(func() { h.file.unsynced = append(h.file.unsynced, c) })
}

// sync makes nothing safe if the cut falls inside it.
func (h *handle) sync() {
	d := h.disk
	d.during(syncOf(h.name))
	d.whileOn(func() {
		h.file.sync()
		if h.syncsFolder {
			d.synced = maps.Clone(d.names)
			h.syncsFolder = false
		}
		if h.name == databaseName && d.stage == serving {
			d.counts[checkpoints]++
		}
	})
}
