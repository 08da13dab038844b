package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
)

// The limits on reading one PDF.
const (
	maxPDFTime   = 2 * time.Minute
	maxPDFMemory = 256 << 20
)

// pdfReply is what [ServePDF] writes.
type pdfReply struct {
	Blocks []Block `json:"blocks"`
	Fault  string  `json:"fault"`
}

// readPDF uses a child process if it can. A malformed file can make the library
// loop or exhaust its stack, and nothing within a Go process recovers from that.
func (r Reader) readPDF(ctx context.Context, data []byte) ([]Block, error) {
	if len(r.PDFCommand) == 0 {
		return parsePDF(ctx, data)
	}
	child := exec.CommandContext(ctx, r.PDFCommand[0], r.PDFCommand[1:]...)
	child.Stdin = bytes.NewReader(data)
	child.Env = []string{}
	out, err := child.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return nil, fmt.Errorf("the PDF cannot be read: its reader ended with %w", exit)
	}
	var reply pdfReply
	if err == nil {
		err = jsonv2.Unmarshal(out, &reply)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrReader, err)
	case reply.Fault != "":
		return nil, errors.New(reply.Fault)
	}
	return reply.Blocks, nil
}

// ErrReader says that the PDF command failed through no fault of the file, so that it is worth
// trying the file again.
var ErrReader = errors.New("the PDF reader did not run")

// ServePDF reads one PDF from in, and writes its blocks to out. The process must
// exit when it returns: that is what ends a parse that is past its limits.
func ServePDF(in io.Reader, out io.Writer) error {
	data, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	debug.SetMaxStack(64 << 20)
	debug.SetMemoryLimit(maxPDFMemory)
	parsed := make(chan pdfReply, 1)
	go func() {
		blocks, err := parsePDF(context.Background(), data)
		if err != nil {
			parsed <- pdfReply{Fault: printable(err.Error())}
			return
		}
		parsed <- pdfReply{Blocks: blocks}
	}()
	return jsonv2.MarshalWrite(out, awaitPDF(parsed))
}

// awaitPDF waits for the parse, and gives up if it takes too much time or memory.
func awaitPDF(parsed <-chan pdfReply) pdfReply {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	late := time.After(maxPDFTime)
	tick := time.Tick(20 * time.Millisecond)
	for {
		select {
		case reply := <-parsed:
			return reply
		case <-late:
			return pdfReply{Fault: fmt.Sprintf("the PDF takes more than %v to read", maxPDFTime)}
		case <-tick:
			metrics.Read(heap)
			if heap[0].Value.Uint64() > maxPDFMemory {
				fault := fmt.Sprintf("the PDF takes more than %d MiB of memory to read", maxPDFMemory>>20)
				return pdfReply{Fault: fault}
			}
		}
	}
}
