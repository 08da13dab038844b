package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// The folders of the state files that a start is timed on, named for their columns.
const (
	emptyState     = baseline
	abandonedState = subject
)

func (b *bench) prepareStates(ctx context.Context) error {
	// With no input, the sidecar creates the state file and exits.
	if err := execute(ctx, ".", b.sidecar(emptyState).command...); err != nil {
		return err
	}
	var writer sync.WaitGroup
	defer writer.Wait()
	return b.sidecar(abandonedState).with(ctx, func(p *process) error {
		writer.Go(func() { b.ask(p) })
		for range b.questions {
			line, err := p.out.ReadSlice('\n')
			if err != nil {
				return err
			}
			if !bytes.Contains(line, []byte(`"interaction/requested"`)) {
				return fmt.Errorf("not a question: %.300s", line)
			}
		}
		return nil
	})
}

// ask sends calls that each wait on a person, a hundred to a thread.
func (b *bench) ask(p *process) {
	w := bufio.NewWriter(p.in)
	for i := range b.questions {
		fmt.Fprintf(w, `{"id":%[1]d,"method":"item/tool/call","params":{"threadId":"thread-%[2]d","turnId":"turn",`+
			`"callId":"call-%[1]d","tool":"ask_user","arguments":{"question":"Go on with step %[1]d?"}}}`+"\n",
			firstID+i, i/100)
	}
	_ = w.Flush() // the reader sees a failure too
}

func (b *bench) restarts(ctx context.Context, row string) error {
	for range b.starts {
		if err := b.restart(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

// restart times a start on a copy of each state, since only the first start
// finds what the killed process left.
func (b *bench) restart(ctx context.Context, row string) error {
	for state, want := range map[string]int{emptyState: 0, abandonedState: b.questions} {
		if err := copyState(filepath.Join(b.dir, "copy"), filepath.Join(b.dir, state)); err != nil {
			return err
		}
		err := b.sidecar("copy").with(ctx, func(p *process) error {
			if found := p.greeting.Result.Reconciled.Detached; found != want {
				return fmt.Errorf("it found %d detached calls, not %d", found, want)
			}
			return b.firstReply(p, row, state)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// copyState syncs the copy, so that the first commit does not pay for it.
func copyState(to, from string) error {
	if err := errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))); err != nil {
		return err
	}
	entries, err := os.ReadDir(to)
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(to, entry.Name()))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return err
}
