package dyntools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Toolset is a group of tools that share something which must be closed.
type Toolset struct {
	// Name is unique among a runtime's toolsets.
	Name string
	// Open returns the tools. If it fails, it cleans up after itself.
	Open func(ctx context.Context) ([]*Tool, error)
	// Close may be nil. It is called once, after the calls have been drained, or
	// when a later step of start-up fails.
	Close func(ctx context.Context) error
}

// catalog holds a runtime's tools. It does not change once it is open.
type catalog struct {
	tools    map[string]*Tool
	scripted map[string]string // names in code mode, to the names that give them
	opened   []Toolset
}

// open adds tools and opens toolsets. After a failure the caller closes it.
func (c *catalog) open(ctx context.Context, tools []*Tool, toolsets []Toolset) error {
	c.tools, c.scripted = map[string]*Tool{}, map[string]string{}
	if err := c.add(tools); err != nil {
		return err
	}
	for _, set := range toolsets {
		if err := c.openToolset(ctx, set); err != nil {
			return fmt.Errorf("toolset %q: %w", set.Name, err)
		}
	}
	return nil
}

func (c *catalog) openToolset(ctx context.Context, set Toolset) error {
	switch {
	case set.Name == "" || set.Open == nil:
		return errors.New("it needs a Name and an Open")
	case slices.ContainsFunc(c.opened, func(other Toolset) bool { return other.Name == set.Name }):
		return errors.New("another toolset has that name")
	}
	var tools []*Tool
	if err := contain(func() (err error) {
		tools, err = set.Open(ctx)
		return err
	}); err != nil {
		return err
	}
	c.opened = append(c.opened, set)
	return c.add(tools)
}

func (c *catalog) add(tools []*Tool) error {
	for _, t := range tools {
		if t == nil || t.run == nil && t.err == nil {
			return errors.New("a tool must come from Func or NewTool")
		}
		if err := t.Check(); err != nil {
			return err
		}
		switch other, taken := c.scripted[scriptName(t.name)]; {
		case other == t.name:
			return fmt.Errorf("two tools are named %q", t.name)
		case taken:
			return fmt.Errorf("the tools %q and %q have the same name in Codex's code mode, where - and a leading digit become _", other, t.name)
		}
		c.tools[t.name], c.scripted[scriptName(t.name)] = t, t.name
	}
	return nil
}

// close closes the toolsets, last first, under one deadline.
func (c *catalog) close(limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var errs []error
	for _, set := range slices.Backward(c.opened) {
		if set.Close != nil {
			errs = append(errs, closeToolset(ctx, set))
		}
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
