package dyntools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// shelf holds a runtime's toolsets, and the catalog that they now make.
type shelf struct {
	programmatic bool
	log          zerolog.Logger
	fixed        *catalog // the tools of toolsets that do not watch
	opened       []Toolset
	current      atomic.Pointer[catalog]
	watching     context.Context
	stopWatching context.CancelFunc
	watchers     sync.WaitGroup

	mu      sync.Mutex      // never taken under the runtime's
	changed func(news bool) // called after each update
	watched []*watched
	warned  map[string]bool
	shown   *catalog // the last in which no toolset was starting
}

// watched is a toolset whose tools may change.
type watched struct {
	Toolset
	tools   []*Tool
	settled bool // it has made its first update
}

// open adds tools and opens toolsets. After a failure the caller closes it.
func (s *shelf) open(ctx context.Context, options Options) error {
	s.programmatic, s.log, s.fixed, s.warned = options.Programmatic, options.Log, newCatalog(), map[string]bool{}
	s.watching, s.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.fix("", options.Tools); err != nil {
		return err
	}
	for _, set := range options.Toolsets {
		for _, secret := range set.Secrets {
			options.Secrets.Add(secret)
		}
		if err := s.openToolset(ctx, set); err != nil {
			return fmt.Errorf("toolset %q: %w", set.Name, err)
		}
	}
	return s.rebuildLocked()
}

func (s *shelf) fix(toolset string, tools []*Tool) error {
	for _, t := range tools {
		if err := s.fixed.add(toolset, t); err != nil {
			return err
		}
	}
	return nil
}

func (s *shelf) openToolset(ctx context.Context, set Toolset) error {
	switch {
	case set.Name == "" || set.Open == nil:
		return errors.New("it needs a Name and an Open")
	case slices.ContainsFunc(s.opened, func(other Toolset) bool { return other.Name == set.Name }):
		return errors.New("another toolset has that name")
	case len(set.Usage) > maxUsage:
		return fmt.Errorf("its usage note has %d bytes, and the limit is %d", len(set.Usage), maxUsage)
	}
	var tools []*Tool
	if err := contain(func() (err error) {
		tools, err = set.Open(ctx)
		return err
	}); err != nil {
		return err
	}
	if s.opened = append(s.opened, set); set.Watch == nil {
		return s.fix(set.Name, tools)
	}
	s.watched = append(s.watched, &watched{Toolset: set, tools: tools})
	return nil
}

// watch starts the toolsets' watchers, side by side.
func (s *shelf) watch(changed func(news bool)) {
	s.changed = changed
	for _, w := range s.watched {
		s.watchers.Go(func() {
			err := contain(func() error {
				w.Watch(s.watching, func(tools []*Tool) { s.update(w, tools) })
				return nil
			})
			if err != nil {
				s.log.Error().Err(err).Str("toolset", w.Name).Msg("a toolset no longer watches its tools")
			}
			s.settle(w)
		})
	}
}

func (s *shelf) update(w *watched, tools []*Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, shown := w.tools, s.shown
	w.tools, w.settled = tools, true
	if err := s.rebuildLocked(); err != nil {
		w.tools = before
		s.log.Warn().Err(err).Str("toolset", w.Name).Msg("a toolset's new tools are refused")
		s.publishLocked(s.now().clone())
	}
	s.changed(shown != nil && !shown.same(s.shown))
}

// settle ends the waiting for toolsets, for good, with the tools that they have.
func (s *shelf) settle(toolsets ...*watched) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range toolsets {
		w.settled, w.Stale = true, nil
	}
	if s.now().starting {
		s.publishLocked(s.now().clone())
		s.changed(false)
	}
}

// refresh has the toolsets that know their tools to be stale start again.
func (s *shelf) refresh() {
	if len(s.watched) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.watched {
		if w.settled && w.Stale != nil && w.Stale() {
			w.settled = false
			s.publishLocked(s.now().clone())
		}
	}
}

// rebuildLocked leaves out a watched tool that is faulty or whose name is taken,
// since it comes from outside and nobody here can mend it.
func (s *shelf) rebuildLocked() error {
	c := s.fixed.clone()
	for _, w := range s.watched {
		for _, t := range w.tools {
			if err := c.add(w.Name, t); err != nil && !s.warned[err.Error()] {
				s.warned[err.Error()] = true
				s.log.Warn().Err(err).Str("toolset", w.Name).Msg("a tool is left out")
			}
		}
	}
	if err := c.link(s.programmatic, len(s.watched) > 0); err != nil {
		return err
	}
	s.publishLocked(c)
	return nil
}

func (s *shelf) publishLocked(c *catalog) {
	c.starting = slices.ContainsFunc(s.watched, func(w *watched) bool { return !w.settled })
	if s.current.Store(c); !c.starting {
		s.shown = c
	}
}

// now returns the catalog without waiting.
func (s *shelf) now() *catalog { return s.current.Load() }

// close closes the toolsets, last first, under one deadline.
func (s *shelf) close(limit time.Duration) error {
	s.stopWatching()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var errs []error
	for _, set := range slices.Backward(s.opened) {
		if set.Close != nil {
			errs = append(errs, closeToolset(ctx, set))
		}
	}
	if len(s.watched) > 0 {
		errs = append(errs, closeToolset(ctx, Toolset{Name: "watchers", Close: func(context.Context) error {
			s.watchers.Wait()
			return nil
		}}))
	}
	return protocol.Join(errs...)
}

// lastChance is how long a toolset's Close is awaited past the deadline, so
// that one that hangs does not rob the others of their turn.
const lastChance = 100 * time.Millisecond

func closeToolset(ctx context.Context, set Toolset) error {
	closed := make(chan error, 1)
	go func() { closed <- contain(func() error { return set.Close(ctx) }) }()
	deadline, _ := ctx.Deadline()
	select {
	case err := <-closed:
		if err != nil {
			return fmt.Errorf("close toolset %q: %v", set.Name, err) //nolint:errorlint // a kind within it would hide the name
		}
		return nil
	case <-time.After(max(time.Until(deadline), 0) + lastChance):
		return protocol.Errorf(protocol.Timeout, "toolset %q did not close in time", set.Name)
	}
}
