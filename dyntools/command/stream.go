package command

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol/charset"
)

const (
	// outputGrace is how long the output may stay open after the command's exit. It lets a filter
	// that the command left behind, such as tee, finish.
	outputGrace = 100 * time.Millisecond
	// smallestPipe is how many bytes can be written to a pipe without blocking, on any system.
	smallestPipe = 512
)

// streams are a command's stdin, stdout and stderr. They are pipes of our own, because those
// of os/exec either wait until every descendant has closed them or may drop output.
type streams struct {
	childEnds []*os.File // the ends of the pipes that the command holds
	stdin     *os.File
	outputs   []*os.File
	copiers   sync.WaitGroup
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
	s.childEnds = append(s.childEnds, r)
	s.stdin = w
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

// collect copies an output stream to a writer. A stream that starts with a byte order mark is
// decoded to UTF-8, so that guardrails and masks can match its text.
func (s *streams) collect(to io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childEnds = append(s.childEnds, w)
	s.outputs = append(s.outputs, r)
	s.copiers.Go(func() {
		text := charset.NewWriter(to) // no image begins with a mark
		if _, err := io.Copy(text, r); err != nil {
			readBuffered(text, r)
		}
		_ = text.Close()
		_ = r.Close()
	})
	return w, nil
}

// started closes this process's copies of the command's ends of the pipes.
func (s *streams) started() {
	for _, file := range s.childEnds {
		_ = file.Close()
	}
}

// finish collects what is in the pipes, and whatever else arrives within the timeout.
func (s *streams) finish(timeout time.Duration) {
	_ = s.stdin.Close() // a child that holds it unread would block the write
	for _, file := range s.outputs {
		defer endReading(file, timeout)()
	}
	s.copiers.Wait()
}
