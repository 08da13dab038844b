package connections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxKeyBytes bounds a key, from any source.
	MaxKeyBytes = 16 << 10

	commandTimeout = 30 * time.Second
	// commandCacheTime is how long a command's key is used before it is run again.
	commandCacheTime = 5 * time.Minute
)

// cleanKey removes the spaces, invisible characters and prefix that come along when a key
// is copied. Its error is worded to follow "the key".
func (c *Connection) cleanKey(text string) (string, error) {
	key := strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if prefix := c.prefix(); len(c.origins) > 0 && strings.HasSuffix(prefix, " ") {
		key = strings.TrimSpace(strings.TrimPrefix(key, prefix))
	}
	switch {
	case len(text) > MaxKeyBytes:
		return "", fmt.Errorf("is longer than %d KiB", MaxKeyBytes>>10)
	case key == "":
		return "", errors.New("is empty")
	case strings.ContainsAny(key, "\r\n"):
		return "", errors.New("has more than one line")
	case !utf8.ValidString(key) || strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "", errors.New("holds a character that cannot be printed")
	}
	return key, nil
}

// Enter stores the key that read gets from a person. Since the model had no part in that,
// the key counts as confirmed. read is not called unless a key can be stored.
func (c *Connection) Enter(ctx context.Context, read func() (string, error)) error {
	if c.config.Type != APIKey {
		return fmt.Errorf("the connection %s signs in with OAuth, and takes no key", c.Name())
	}
	if err := c.checkStorable(ctx); err != nil {
		return err
	}
	text, err := read()
	if err != nil {
		return fmt.Errorf("nothing was stored: %w", err)
	}
	key, err := c.cleanKey(text)
	if err != nil {
		return fmt.Errorf("nothing was stored: the key %w", err)
	}
	return c.storeCredential(ctx, c.newCredential(key), true)
}

// envKey returns the key in the variable FromEnv, or "" if that is not set.
func (c *Connection) envKey() (string, error) {
	text := os.Getenv(c.config.FromEnv)
	if text == "" {
		return "", nil
	}
	key, err := c.cleanKey(text)
	if err != nil {
		return "", c.missingf(": the variable %s %v", c.config.FromEnv, err)
	}
	c.set.options.Secrets.Add(key)
	return key, nil
}

// fetchKey returns what FromCommand prints. Calls that come together share a run.
func (c *Connection) fetchKey(ctx context.Context) (string, error) {
	select {
	case c.commandLock <- struct{}{}:
		defer func() { <-c.commandLock }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	c.mu.Lock()
	key, fresh := c.fetched.at(c.set.now())
	c.mu.Unlock()
	if fresh {
		return key, nil
	}
	if check := cmp.Or(c.newestSet(), c.set).CheckCommand; check != nil {
		if err := check(c.Name()); err != nil {
			return "", err
		}
	}
	printed, err := c.runCommand(ctx)
	if ctx.Err() != nil {
		return "", fmt.Errorf("the from_command of the connection %s was stopped: %w", c.Name(), context.Cause(ctx))
	}
	if err != nil {
		return "", c.missingf(": its from_command failed (%v); run it at a terminal to see why", err)
	}
	key, err = c.cleanKey(printed)
	if err != nil {
		return "", c.missingf(": what its from_command printed %v", err)
	}
	c.maskSecret("fetched", key)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fetched = expiring[string]{key, c.set.now().Add(commandCacheTime)}
	return key, nil
}

// runCommand runs FromCommand, and returns its stdout. It drops stderr, which may hold a
// secret that is not masked yet.
func (c *Connection) runCommand(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, fmt.Errorf("it took more than %v", commandTimeout))
	defer cancel()
	out := &keyOutput{full: cancel}
	cmd := exec.Command(c.config.FromCommand[0], c.config.FromCommand[1:]...)
	cmd.Dir = c.config.Dir
	cmd.Stdout = out
	cmd.WaitDelay = 200 * time.Millisecond
	open := c.set.opened()
	if open == nil {
		return "", errClosed
	}
	process, err := open.keeper.Start(cmd)
	if err != nil {
		return "", err
	}
	select {
	case <-process.Done():
		err = process.Wait()
	case <-ctx.Done():
		process.Kill()
		err = context.Cause(ctx)
	}
	// cleanKey reports output that is too long. A pipe that stays open is no fault either,
	// since the command may have started a daemon such as gpg-agent.
	if len(out.text) > MaxKeyBytes || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return string(out.text), err
}

// keyOutput collects a command's output. Once that is too long for a key, it keeps no more
// and calls full.
type keyOutput struct {
	text []byte
	full func()
}

func (o *keyOutput) Write(p []byte) (int, error) {
	room := MaxKeyBytes + 1 - len(o.text)
	o.text = append(o.text, p[:min(len(p), room)]...)
	if len(o.text) > MaxKeyBytes {
		o.full()
	}
	return len(p), nil
}
