package mcpserver

import (
	"bufio"
	"io"
	"sync"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// output queues lines without blocking. The runtime's delivery goroutine writes
// them, so a host that stops reading holds up the runtime and not a lock.
type output struct {
	to      *bufio.Writer
	broken  func()
	writing atomic.Bool   // a write is under way, and may be blocked
	flushed chan struct{} // holds a token after each batch

	mu       sync.Mutex
	lines    [][]byte
	receipts []dyntools.Receipt
	unposted int // bytes that the runtime's backlog does not count
}

func newOutput(to io.Writer, broken func()) *output {
	return &output{to: bufio.NewWriterSize(to, 64<<10), broken: broken, flushed: make(chan struct{}, 1)}
}

// put queues a message. The receipts are signed when it has been written.
func (o *output) put(m message, receipts ...dyntools.Receipt) {
	line := m.line()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lines, o.receipts, o.unposted = append(o.lines, line), append(o.receipts, receipts...), o.unposted+len(line)
}

// wake must follow put on any goroutine but the runtime's.
func (o *output) wake(rt *dyntools.Runtime) {
	o.mu.Lock()
	size := o.unposted
	o.unposted = 0
	o.mu.Unlock()
	if size > 0 {
		rt.Post(size, func() {})
	}
}

func (o *output) flush() {
	o.mu.Lock()
	lines, receipts := o.lines, o.receipts
	o.lines, o.receipts, o.unposted = nil, nil, 0
	o.mu.Unlock()

	for _, receipt := range receipts {
		receipt.Sending()
	}
	sign := dyntools.Receipt.Delivered
	err := o.write(lines)
	if err != nil {
		sign = dyntools.Receipt.Undelivered
	}
	for _, receipt := range receipts {
		sign(receipt)
	}
	if err != nil {
		o.broken()
	}
	select {
	case o.flushed <- struct{}{}:
	default:
	}
}

func (o *output) write(lines [][]byte) error {
	o.writing.Store(true)
	defer o.writing.Store(false)
	for _, line := range lines { // the buffer keeps its first error
		_, _ = o.to.Write(line)
		_ = o.to.WriteByte('\n')
	}
	return o.to.Flush()
}
