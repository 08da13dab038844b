package rpc

import (
	"bufio"
	"io"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// output shares one write among the lines of a batch. Only the runtime's
// delivery goroutine writes to it.
type output struct {
	to       io.Writer
	buffer   *bufio.Writer
	piece    []byte             // of a string that is being escaped
	receipts []dyntools.Receipt // of lines in the buffer
	broken   func(error)

	writing atomic.Bool   // a write is under way, and may be blocked
	flushed chan struct{} // holds a token after each batch
}

func newOutput(to io.Writer, broken func(error)) *output {
	o := &output{to: to, broken: broken, flushed: make(chan struct{}, 1)}
	o.buffer = bufio.NewWriterSize(o, 64<<10)
	return o
}

// Write is where the buffer goes.
func (o *output) Write(p []byte) (int, error) {
	o.writing.Store(true)
	defer o.writing.Store(false)
	n, err := o.to.Write(p)
	if err != nil {
		o.broken(err)
	}
	return n, err
}

// line leaves errors to flush: the buffer keeps the first.
func (o *output) line(start, name, middle string, body []byte) {
	o.text(start, name, middle)
	_, _ = o.buffer.Write(body)
	o.text("}\n")
}

func (o *output) text(parts ...string) {
	for _, part := range parts {
		_, _ = o.buffer.WriteString(part)
	}
}

// sign has a receipt signed when the last line has been written.
func (o *output) sign(receipt dyntools.Receipt) {
	if receipt.Needed() {
		receipt.Sending()
		o.receipts = append(o.receipts, receipt)
	}
}

func (o *output) flush() {
	sign := dyntools.Receipt.Delivered
	if o.buffer.Flush() != nil {
		sign = dyntools.Receipt.Undelivered
	}
	for _, receipt := range o.receipts {
		sign(receipt)
	}
	o.receipts = o.receipts[:0]
	select {
	case o.flushed <- struct{}{}:
	default:
	}
}
