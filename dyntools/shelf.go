package dyntools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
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

	mu      sync.Mutex // never taken under the runtime's
	changed sync.Cond
	watched []*watched
	warned  map[string]bool
}

// watched is a toolset whose tools may change.
type watched struct {
	Toolset
	tools   []*Tool
	settled bool // it has made its first update
}

// open adds tools and opens toolsets. After a failure the caller closes it.
func (s *shelf) open(ctx context.Context, options Options) error {
	s.programmatic, s.log, s.fixed, s.warned, s.changed.L = options.Programmatic, options.Log, newCatalog(), map[string]bool{}, &s.mu
	s.watching, s.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	if err := s.fix(options.Tools); err != nil {
		return err
	}
	for _, set := range options.Toolsets {
		if err := s.openToolset(ctx, set); err != nil {
			return fmt.Errorf("toolset %q: %w", set.Name, err)
		}
	}
	return s.rebuildLocked()
}

func (s *shelf) fix(tools []*Tool) error {
	for _, t := range tools {
		if err := s.fixed.add(t); err != nil {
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
	}
	var tools []*Tool
	if err := contain(func() (err error) {
		tools, err = set.Open(ctx)
		return err
	}); err != nil {
		return err
	}
	if s.opened = append(s.opened, set); set.Watch == nil {
		return s.fix(tools)
	}
	s.watched = append(s.watched, &watched{Toolset: set, tools: tools})
	return nil
}

// watch starts the toolsets' watchers, side by side.
func (s *shelf) watch() {
	for _, w := range s.watched {
		s.watchers.Go(func() {
			err := contain(func() error {
				w.Watch(s.watching, func(tools []*Tool) { s.update(w, tools) })
				return nil
			})
			if err != nil {
				s.log.Error().Err(err).Str("toolset", w.Name).Msg("a toolset no longer watches its tools")
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			w.settled = true
			s.changed.Broadcast()
		})
	}
}

func (s *shelf) update(w *watched, tools []*Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := w.tools
	w.tools, w.settled = tools, true
	if err := s.rebuildLocked(); err != nil {
		w.tools = before
		s.log.Warn().Err(err).Str("toolset", w.Name).Msg("a toolset's new tools are refused")
	}
	s.changed.Broadcast()
}

// rebuildLocked leaves out a watched tool that is faulty or whose name is taken,
// since it comes from outside and nobody here can mend it.
func (s *shelf) rebuildLocked() error {
	c := s.fixed.clone()
	for _, w := range s.watched {
		for _, t := range w.tools {
			if err := c.add(t); err != nil && !s.warned[err.Error()] {
				s.warned[err.Error()] = true
				s.log.Warn().Err(err).Str("toolset", w.Name).Msg("a tool is left out")
			}
		}
	}
	if err := c.link(s.programmatic, len(s.watched) > 0); err != nil {
		return err
	}
	s.current.Store(c)
	return nil
}

// now returns the catalog without waiting.
func (s *shelf) now() *catalog { return s.current.Load() }

// settled returns the catalog once every toolset has found its tools.
func (s *shelf) settled() *catalog { return s.await(func(*catalog) bool { return false }) }

// find returns a tool, or nil once no toolset that is starting can bring it.
func (s *shelf) find(name string) *Tool {
	if t := s.now().tools[name]; t != nil {
		return t
	}
	return s.await(func(c *catalog) bool { return c.tools[name] != nil }).tools[name]
}

func (s *shelf) await(enough func(*catalog) bool) *catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !enough(s.now()) && slices.ContainsFunc(s.watched, func(w *watched) bool { return !w.settled }) {
		s.changed.Wait()
	}
	return s.now()
}

// giveUp ends the waiting for toolsets that are starting.
func (s *shelf) giveUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.watched {
		w.settled = true
	}
	s.changed.Broadcast()
}
