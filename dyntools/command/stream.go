package command

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// lingering is how long the output may stay open after the command's exit. It
	// lets a filter that the command left behind, such as tee, finish.
	lingering = 100 * time.Millisecond
	// smallestPipe is how much any system's pipe takes with nobody reading.
	smallestPipe = 512
)

// streams are a command's stdin, stdout and stderr. They are our own pipes,
// since those of os/exec either wait for every child or may drop output.
type streams struct {
	theirs  []*os.File // the command's ends
	stdin   *os.File
	outputs []*os.File
	copiers sync.WaitGroup
}

// attach gives cmd its pipes. Call started after trying to start it, then finish.
func attach(cmd *exec.Cmd, input []byte, stdout, stderr io.Writer) (*streams, error) {
	s := &streams{}
	var errs [3]error
	cmd.Stdin, errs[0] = s.feed(input)
	cmd.Stdout, errs[1] = s.collect(stdout)
	cmd.Stderr, errs[2] = s.collect(stderr)
	if err := errors.Join(errs[:]...); err != nil {
		s.started()
		s.finish(0)
		return nil, err
	}
	return s, nil
}

func (s *streams) feed(input []byte) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.theirs, s.stdin = append(s.theirs, r), w
	write := func() {
		_, _ = w.Write(input) // a command need not read it
		_ = w.Close()
	}
	if len(input) <= smallestPipe {
		write()
	} else {
		s.copiers.Go(write)
	}
	return r, nil
}

// collect heeds a byte order mark, so that guardrails and masks see UTF-16 as text.
func (s *streams) collect(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.theirs, s.outputs = append(s.theirs, w), append(s.outputs, r)
	s.copiers.Go(func() {
		text := transform.NewWriter(to, unicode.BOMOverride(transform.Nop)) // no image begins with a mark
		if _, err := io.Copy(text, r); err != nil {
			readBuffered(text, r)
		}
		_, _ = text.Close(), r.Close()
	})
	return w, nil
}

func (s *streams) started() {
	for _, file := range s.theirs {
		_ = file.Close()
	}
}

// finish takes what is in the pipes, and what more comes within patience.
func (s *streams) finish(patience time.Duration) {
	_ = s.stdin.Close() // a child that holds it unread would block the write
	for _, file := range s.outputs {
		defer endReading(file, patience)()
	}
	s.copiers.Wait()
}
