package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	smallText = 32
	largeText = 1 << 20

	// Ids have nine digits, so all requests of a load have one length, as do all replies.
	firstID  = 100_000_000
	idDigits = 9
)

// pattern is a line in which only the id changes. The id is in several places, since
// the callId and the echoed text contain it too.
type pattern struct {
	line  []byte
	holes []int // the offsets of the id
}

func newPattern(line []byte) pattern {
	p := pattern{line: bytes.Clone(line)}
	id := []byte(strconv.Itoa(firstID))
	for at := 0; ; at += idDigits {
		next := bytes.Index(line[at:], id)
		if next < 0 {
			return p
		}
		at += next
		p.holes = append(p.holes, at)
	}
}

func (p pattern) fill(id []byte) []byte {
	for _, at := range p.holes {
		copy(p.line[at:], id)
	}
	return p.line
}

// driver keeps calls in flight. It parses the first reply, and requires each
// later one to be the same bytes with the id of an open call.
type driver struct {
	*process
	request, reply pattern
	next           int
	open           map[int]bool
	batch          []byte
}

// newDriver makes the first call, with a text of the given size.
func newDriver(p *process, size int) (*driver, error) {
	const prose = " A line of plain text, with a \"quoted\" word, that ends in a break.\n"
	text := (strconv.Itoa(firstID) + strings.Repeat(prose, size/len(prose)+1))[:size]
	quoted, err := json.Marshal(text)
	if err != nil {
		return nil, err
	}
	request := fmt.Appendf(nil, p.call, firstID, quoted)
	line, err := p.exchange(request)
	if err != nil {
		return nil, err
	}
	r, err := parse(line)
	if echoed, ok := p.text(r); err != nil || !ok || echoed != text || r.ID != firstID {
		return nil, fmt.Errorf("not the echo: %.300s", line)
	}
	return &driver{
		process: p,
		request: newPattern(request),
		reply:   newPattern(line),
		next:    firstID + 1,
		open:    map[int]bool{},
	}, nil
}

// calls returns how many calls have been sent, the first one included.
func (d *driver) calls() int { return d.next - firstID }

// rate keeps window calls in flight for about span, and returns calls a second.
// It makes at least one call.
func (d *driver) rate(window int, span time.Duration) (float64, error) {
	began := time.Now()
	before := d.calls()
	err := d.keepInFlight(window, func() bool { return d.calls() == before || time.Since(began) < span })
	return float64(d.calls()-before) / time.Since(began).Seconds(), err
}

// keepInFlight keeps window calls in flight while more reports true, and then
// waits for the last replies.
func (d *driver) keepInFlight(window int, more func() bool) error {
	for {
		d.batch = d.batch[:0]
		for len(d.open) < window && more() {
			var id [idDigits]byte
			d.batch = append(d.batch, d.request.fill(strconv.AppendInt(id[:0], int64(d.next), 10))...)
			d.open[d.next] = true
			d.next++
		}
		if len(d.open) == 0 {
			return nil
		}
		if err := d.sendBatch(); err != nil {
			return err
		}
	}
}

// sendBatch sends the batch, waits for one reply, and also reads any others that have arrived.
func (d *driver) sendBatch() error {
	line, err := d.exchange(d.batch)
	for ; err == nil; line, err = d.out.ReadSlice('\n') {
		if err := d.check(line); err != nil {
			return err
		}
		if d.out.Buffered() < len(d.reply.line) {
			return nil
		}
	}
	return err
}

func (d *driver) check(line []byte) error {
	if len(line) == len(d.reply.line) {
		digits := line[d.reply.holes[0]:][:idDigits]
		if id, _ := strconv.Atoi(string(digits)); d.open[id] && bytes.Equal(line, d.reply.fill(digits)) {
			delete(d.open, id)
			return nil
		}
	}
	return fmt.Errorf("not the echo of an open call: %.300s", line)
}
