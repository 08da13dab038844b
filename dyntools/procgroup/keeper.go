// Package procgroup runs child processes in groups of their own. A group is a child,
// its session and, on Linux, its descendants that have left the session. It can be
// stopped as a whole, and dies with this process, even when that is killed with
// SIGKILL. What a child leaves running when it exits by itself is left alone.
package procgroup

import (
	"errors"
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"sync"
)

// ErrClosed is what [Keeper.Start] returns after [Keeper.Close].
var ErrClosed = errors.New("no more processes may start")

// scope says which processes are stopped with a leader.
type scope int

const (
	descendants  scope = iota // all that can be found
	processGroup              // only those that stay in its process group
)

// Keeper starts processes, and kills those that still run when it is closed. It is safe for
// concurrent use.
type Keeper struct {
	reaper   reaper
	starting sync.RWMutex // read-locked by each start, so that Close misses none
	closed   bool         // guarded by starting
	waiters  sync.WaitGroup

	mu      sync.Mutex
	running map[*Process]struct{}
}

// New returns a Keeper, which costs nothing until its first start.
func New() *Keeper { return &Keeper{running: map[*Process]struct{}{}} }

// Start starts cmd as the leader of a new group, on Unix with no terminal, and
// waits for it in the background: the caller must not call cmd.Wait. As that also
// waits for streams which are not files, give cmd files or a WaitDelay if a child
// may hold them. On Unix it adds TOOLSIDECAR_START to the environment.
func (k *Keeper) Start(cmd *exec.Cmd) (*Process, error) { return k.start(cmd, descendants) }

// StartShallow is [Keeper.Start] for a program that starts no children, or that stops them
// itself. On Unix, a process that leaves its process group is not stopped with it.
func (k *Keeper) StartShallow(cmd *exec.Cmd) (*Process, error) { return k.start(cmd, processGroup) }

func (k *Keeper) start(cmd *exec.Cmd, reach scope) (*Process, error) {
	k.starting.RLock()
	defer k.starting.RUnlock()
	if k.closed {
		return nil, ErrClosed
	}
	p := &Process{keeper: k, cmd: cmd, done: make(chan struct{}), holds: 1}
	started := make(chan error, 1)
	k.waiters.Go(func() {
		// Linux sends the parent-death signal when the thread that forked the child ends. Locking the
		// thread until the child has exited keeps other goroutines from ending it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := k.launch(p, reach)
		started <- err
		if err == nil {
			p.await()
		}
	})
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (k *Keeper) launch(p *Process, reach scope) (err error) {
	p.group, err = k.reaper.start(p.cmd, reach)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.running[p] = struct{}{}
	return nil
}

func (k *Keeper) forget(p *Process) {
	k.reaper.release(p.group)
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.running, p)
}

// Close kills the groups that still run and waits for their leaders. It may be
// repeated.
func (k *Keeper) Close() error {
	k.starting.Lock()
	k.closed = true
	k.starting.Unlock()

	k.mu.Lock()
	running := slices.Collect(maps.Keys(k.running))
	k.mu.Unlock()
	for _, p := range running {
		p.kill()
	}
	k.waiters.Wait()
	return k.reaper.close()
}
