package command

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol/writable"
)

// A shell reads its script as it goes, so it would run lines that are written after the script was
// checked. Writers are therefore kept waiting while it runs, and the command is stopped to let them in.

// writerPatience is the longest that a writer waits before the command is stopped.
const writerPatience = 500 * time.Millisecond

// heldScripts has a lease on each script, by its path.
type heldScripts map[string]*writable.Lease

// holdScripts gives CheckScript each file that is about to run, and holds the pinned ones that a shell
// reads. If something wants to write one before release is called, stop gets the cause.
func (c Config) holdScripts(located location, cwd string, stop context.CancelCauseFunc) (release func(), err error) {
	if c.CheckScript == nil {
		return func() {}, nil
	}
	held := heldScripts{}
	found, _ := c.scriptsAt(located, cwd)
	for _, path := range slices.Compact(slices.Sorted(slices.Values(found))) {
		if err := c.holdScript(held, path); err != nil {
			held.release()
			return nil, err
		}
	}
	if len(held) == 0 {
		return func() {}, nil
	}
	ended := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { held.watch(ended, stop) })
	return func() {
		close(ended)
		watching.Wait()
		held.release()
	}, nil
}

func (c Config) holdScript(held heldScripts, path string) error {
	pinned, err := c.CheckScript(path)
	if err != nil || !pinned || !namesShell(c.Command) && !namesShell(shebangOf(path)) {
		return err
	}
	if held[path], err = writable.TakeLease(path); err != nil {
		return fmt.Errorf("the script %s could change while it runs: %w", path, err)
	}
	_, err = c.CheckScript(path) // It may have been written just before the lease.
	return err
}

func namesShell(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return isShell(filepath.Base(word)) })
}

// shebangOf returns the words of a file's #! line, if it has one.
func shebangOf(path string) []string {
	const maxLine = 256
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()                                                         //nolint:errcheck // It was only read.
	line, _ := bufio.NewReader(io.LimitReader(file, maxLine)).ReadString('\n') // A part of it will do.
	if words, found := strings.CutPrefix(line, "#!"); found {
		return strings.Fields(words)
	}
	return nil
}

func (h heldScripts) watch(ended <-chan struct{}, stop context.CancelCauseFunc) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(writerPatience):
		}
		for path, lease := range h {
			if lease.Wanted() {
				stop(fmt.Errorf("its script %s is being written, and nobody has trusted the change", path))
				return
			}
		}
	}
}

func (h heldScripts) release() {
	for _, lease := range h {
		lease.Release()
	}
}
