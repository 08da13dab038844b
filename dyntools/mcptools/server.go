package mcptools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
)

var (
	errClosed    = errors.New("the sidecar is stopping")
	errMisplaced = errors.New("it is tried in another folder")
)

// server holds the instances of one configured server, and chooses one for each call.
//
// It begins with a spare, which lists the tools and belongs to no thread. Under
// [ScopeProcess] all calls use that one. Under [ScopeThread] the first thread to call takes
// it over or, if it was made for another folder, has it stopped. So one thread never has
// two programs running, which might fight over a lock or a port.
type server struct {
	Config
	identity  string
	perFolder bool                   // an instance is made for one thread's folder
	root      func() (string, error) // it holds the private folders
	keeper    *procgroup.Keeper
	ctx       context.Context
	stop      context.CancelCauseFunc
	workers   sync.WaitGroup
	// cancellationCtx outlasts ctx, so that cancellations still go out while the sidecar stops.
	cancellationCtx   context.Context
	stopCancellations context.CancelCauseFunc

	warn       func(string)
	follow     func(*instance) // runs beside each instance, until that is stopped
	pass       func(dyntools.Notice)
	checkStart func(folder string) error

	// skipProbe says that the server exits or hangs at server/discover.
	skipProbe atomic.Bool
	sessions  atomic.Uint64 // numbers them
	resets    *resets

	// mu also guards the instances' fields.
	mu          sync.Mutex
	spare       *instance
	spareFolder string               // the folder for the next spare
	owned       map[string]*instance // by their key
	stopping    map[*instance]bool
}

func newServer(c Config) *server {
	s := &server{
		Config:     c,
		identity:   c.identity(),
		perFolder:  c.FollowsThread(),
		keeper:     procgroup.New(),
		warn:       func(string) {},
		follow:     func(*instance) {},
		pass:       func(dyntools.Notice) {},
		checkStart: c.CheckStart,
		resets:     newResets(),
		owned:      map[string]*instance{},
		stopping:   map[*instance]bool{},
	}
	s.root = sync.OnceValues(func() (string, error) {
		root, err := c.privateRoot()
		sweepPrivate(root)
		return root, err
	})
	if s.perFolder {
		s.spareFolder, _ = os.Getwd() // It is the folder of threads that have none.
	}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	s.cancellationCtx, s.stopCancellations = context.WithCancelCause(context.Background())
	return s
}

// ownerOf returns the name under which a call finds its state.
func ownerOf(call *dyntools.Call) string {
	if call.MCP != nil && call.MCP.Session != "" {
		return call.MCP.Session
	}
	return call.ThreadID
}

// instanceFor returns the instance for a call, which must release it. It starts nothing.
func (s *server) instanceFor(call *dyntools.Call) (*instance, error) {
	return s.use(call, s.chooseLocked)
}

// instanceToList is [server.instanceFor] for a list that an MCP host asks for. Hosts do that
// as they connect. So a thread that has no instance yet borrows the spare, and gets none.
func (s *server) instanceToList(call *dyntools.Call) (*instance, error) {
	return s.use(call, func(owner, folder string) (*instance, error) {
		if s.Scope == ScopeProcess || s.owned[owner] != nil || s.spare != nil && s.spare.folder != folder {
			return s.chooseLocked(owner, folder)
		}
		if s.spare == nil {
			s.spareFolder = folder
			s.newSpareLocked()
		}
		return s.spare, nil
	})
}

// use counts a call as a user of the instance that choose returns. choose is run with the lock.
func (s *server) use(call *dyntools.Call, choose func(owner, folder string) (*instance, error)) (*instance, error) {
	folder := ""
	if s.perFolder {
		folder = call.Cwd
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	in, err := choose(ownerOf(call), folder)
	if err != nil {
		return nil, err
	}
	in.users++
	return in, nil
}

func (s *server) chooseLocked(owner, folder string) (*instance, error) {
	shared := s.Scope == ScopeProcess
	key := owner
	if shared {
		key = folder
	}
	if in := s.owned[key]; in != nil && in.folder == folder {
		return in, nil
	} else if in != nil { // The thread has moved.
		s.removeLocked(in)
	}
	spare := s.spare
	fits := spare != nil && spare.folder == folder
	if fits && shared {
		return spare, nil
	}
	if spare != nil && !fits && (!shared || spare.lastUsed.IsZero() && spare.users == 0) {
		s.removeLocked(spare)
	}
	if err := s.makeRoomLocked(); err != nil {
		return nil, err
	}
	in := spare
	if fits {
		s.spare = nil
	} else {
		in = s.newInstanceLocked(folder)
	}
	in.key = key
	in.idle = time.AfterFunc(s.IdleTimeout, in.expire)
	s.owned[key] = in
	return in, nil
}

// makeRoomLocked ends the instance that has been idle longest, if there are too many.
func (s *server) makeRoomLocked() error {
	inUse := slices.Collect(maps.Values(s.owned))
	if s.Scope == ScopeProcess {
		inUse = s.allLocked()
	}
	if len(inUse) < s.MaxSessions {
		return nil
	}
	var oldest *instance
	for _, in := range inUse {
		if in.users == 0 && (oldest == nil || in.lastUsed.Before(oldest.lastUsed)) {
			oldest = in
		}
	}
	if oldest == nil {
		return fmt.Errorf("all of its %d sessions (max_sessions) are busy with calls; try again later", len(inUse))
	}
	s.removeLocked(oldest)
	return nil
}

func (s *server) allLocked() []*instance {
	all := slices.Collect(maps.Values(s.owned))
	if s.spare != nil {
		all = append(all, s.spare)
	}
	return all
}

// removeLocked gives an instance no more calls. It is stopped once those that it has are over.
func (s *server) removeLocked(in *instance) {
	if s.spare == in {
		s.spare = nil
	} else {
		s.disownLocked(in)
	}
	in.removed = true
	in.stopIfDoneLocked()
}

func (s *server) disownLocked(in *instance) {
	delete(s.owned, in.key)
	in.idle.Stop()
}

// release ends a call's use of an instance. One that could not be started keeps no place.
// If it was the only one, it becomes the spare, which is tried in the background.
func (in *instance) release() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.users--
	in.lastUsed = time.Now()
	failed := in.users == 0 && in.hasFailedLocked() && in.owned[in.key] == in
	switch {
	case failed && len(in.owned) == 1 && in.spare == nil:
		in.disownLocked(in)
		in.spare = in
		in.spareFolder = in.folder
	case failed:
		in.removeLocked(in)
	default:
		in.stopIfDoneLocked()
	}
}

// expire ends an instance that has been idle for long enough, or else sets its timer again.
// One with a subscription is not idle.
func (in *instance) expire() {
	in.mu.Lock()
	defer in.mu.Unlock()
	left := in.IdleTimeout - time.Since(in.lastUsed)
	switch {
	case in.owned[in.key] != in || in.ctx.Err() != nil:
	case in.users > 0 || len(in.subscribers) > 0:
		in.idle.Reset(in.IdleTimeout)
	case left > 0:
		in.idle.Reset(left)
	default:
		in.removeLocked(in)
	}
}

// endThread ends what a thread has of the server.
func (s *server) endThread(thread string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Scope == ScopeProcess {
		for _, in := range s.allLocked() {
			in.forgetSubscriberLocked(thread)
		}
	} else if in := s.owned[thread]; in != nil {
		s.removeLocked(in)
	}
}

// noteFolder has the next spare made for the folder of a thread that is being declared.
func (s *server) noteFolder(folder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.perFolder {
		s.spareFolder = folder
	}
}

// relist has the tools listed again: by the spare, by a running instance, or else by a
// new spare. It reports false if the server is closed.
func (s *server) relist() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	if s.isMisplacedLocked() {
		s.spare.stop(errMisplaced)
		s.newSpareLocked()
	} else if lister := s.listerLocked(); lister != nil {
		lister.relist()
	} else {
		s.newSpareLocked()
	}
	return true
}

// listerLocked returns the instance that is best asked for the tools, or nil. One with no
// call is preferred, since a server may do only one thing at a time.
func (s *server) listerLocked() *instance {
	if s.spare != nil {
		return s.spare
	}
	var lister *instance
	for _, in := range s.owned {
		if in.runningLocked() != nil && (lister == nil || in.users < lister.users) {
			lister = in
		}
	}
	return lister
}

func (s *server) newSpareLocked() {
	s.spare = s.newInstanceLocked(s.spareFolder)
	s.spare.owesList = true
}

// isMisplaced reports whether the spare could not be started, and a thread has another folder
// to try. The server may need something that only a project's folder has.
func (s *server) isMisplaced() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isMisplacedLocked()
}

func (s *server) isMisplacedLocked() bool {
	spare := s.spare
	return spare != nil && spare.folder != s.spareFolder && spare.hasFailedLocked()
}

// isUnattended reports whether no instance would hear of a change in the tools.
func (s *server) isUnattended() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spare == nil && len(s.owned) == 0
}

// close ends the sessions, and kills what is still running when ctx ends. Cancellations get
// three quarters of that time. The rest is for ending the sessions, and for other toolsets.
func (s *server) close(ctx context.Context) error {
	s.mu.Lock()
	s.stop(errClosed)
	s.mu.Unlock()
	giveUp := func() { s.stopCancellations(errClosed) }
	defer giveUp()
	if end, ok := ctx.Deadline(); ok {
		timer := time.AfterFunc(time.Until(end)*3/4, giveUp)
		defer timer.Stop()
	}
	stopWatching := context.AfterFunc(ctx, func() {
		giveUp()
		_ = s.keeper.Close()
	})
	defer stopWatching()
	s.workers.Wait()
	return s.keeper.Close()
}
