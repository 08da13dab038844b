package dyntools

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Toolset is a group of tools that share something which must be closed.
type Toolset struct {
	// Name is unique among a runtime's toolsets.
	Name string
	// About may be nil. It describes the toolset in a language such as "uk", or else
	// in English, and must not block. The runtime fills in what it leaves out.
	About func(language string) protocol.Toolset
	// Usage tells the model, in at most 850 bytes, how the tools work together. It is
	// part of the instructions of each declaration that has one of them.
	Usage string
	// Secrets are added to the runtime's.
	Secrets []string
	// Open returns the tools. If it fails, it cleans up after itself.
	Open func(ctx context.Context) ([]*Tool, error)
	// Watch may be nil. It is for tools that take time to find, or that change. It
	// runs on a goroutine of its own until ctx ends, just before Close, and each
	// call of update replaces the toolset's tools. Lists, declarations and calls
	// of unknown tools wait for its first update, so that must come soon, even if
	// it only repeats what Open returned. A tool of such a toolset that is faulty,
	// or whose name is taken, is left out with a warning.
	Watch func(ctx context.Context, update func([]*Tool))
	// Stale may be nil, and must not block. It is asked before a list, a
	// declaration or a call of an unknown tool. If it reports true, these wait for
	// Watch's next update, as they do for its first.
	Stale func() bool
	// Close may be nil. It is called once, after the calls have been drained, or
	// when a later step of start-up fails.
	Close func(ctx context.Context) error
}

// ConfigError is a fault in the config of a toolset. It never quotes a value that
// may be a secret put in the wrong place.
type ConfigError struct {
	// Key names the setting as the config file does, such as "embeddings.url". It
	// is empty for the config as a whole.
	Key string
	Err error
}

func (e *ConfigError) Error() string { return strings.TrimPrefix(e.Key+": "+e.Err.Error(), ": ") }

func (e *ConfigError) Unwrap() error { return e.Err }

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

// contain turns a panic of a user's function into an error.
func contain(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return run()
}
