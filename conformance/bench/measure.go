package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

// The rows of the report.
const (
	serial      = "one call at a time, calls/s"
	concurrent  = "64 at a time, calls/s"
	large       = "1 MiB arguments, calls/s"
	startUp     = "start to first reply, ms"
	memory      = "peak memory, 64 at a time, MiB"
	largeMemory = "peak memory, 1 MiB arguments, MiB"
)

type bench struct {
	plan
	dir     string
	binary  string
	script  string // the TypeScript server
	servers []server
	samples map[cell][]float64

	longJournal, shortJournal *journal
}

type cell struct{ row, column string }

func (b *bench) add(row, column string, value float64) {
	b.samples[cell{row, column}] = append(b.samples[cell{row, column}], value)
}

// load keeps window calls in flight, each with size bytes of text. Its rate goes in row
// and, if memoryRow is set, the server's peak memory goes there.
type load struct {
	key, row, memoryRow string
	window, size        int
}

func (b *bench) measure(ctx context.Context, progress io.Writer) error {
	if b.has("restart") {
		fmt.Fprintf(progress, "leaving %d questions\n", b.questions)
		if err := b.prepareStates(ctx); err != nil {
			return err
		}
	}
	if b.has("log") {
		fmt.Fprintf(progress, "journalling %d calls\n", b.longJournalCalls)
		if err := b.prepareJournals(ctx); err != nil {
			return err
		}
	}
	for round := range b.rounds {
		fmt.Fprintf(progress, "round %d of %d\n", round+1, b.rounds)
		at := round % max(len(b.servers), 1)
		if err := b.round(ctx, slices.Concat(b.servers[at:], b.servers[:at])); err != nil {
			return err
		}
		for _, c := range b.comparisons() {
			if !b.has(c.key) {
				continue
			}
			if err := c.round(ctx, c.name); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	return nil
}

func (b *bench) round(ctx context.Context, order []server) error {
	for _, l := range []load{
		{key: "serial", row: serial, window: 1, size: smallText},
		{key: "concurrent", row: concurrent, memoryRow: memory, window: 64, size: smallText},
		{key: "large", row: large, memoryRow: largeMemory, window: 1, size: largeText},
	} {
		if !b.has(l.key) {
			continue
		}
		for _, s := range order {
			if err := s.with(ctx, func(p *process) error { return b.load(p, s.name, l) }); err != nil {
				return fmt.Errorf("%s: %w", l.row, err)
			}
		}
	}
	if !b.has("start") {
		return nil
	}
	for range b.starts {
		for _, s := range order {
			if err := s.with(ctx, func(p *process) error { return b.firstReply(p, startUp, s.name) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) load(p *process, name string, l load) error {
	d, err := newDriver(p, l.size)
	if err != nil {
		return err
	}
	return b.drive(d, name, l)
}

// drive warms a server up, since Node compiles as it runs, and then times it.
func (b *bench) drive(d *driver, name string, l load) error {
	if _, err := d.rate(l.window, b.span); err != nil {
		return err
	}
	rate, err := d.rate(l.window, b.span)
	if err != nil {
		return err
	}
	b.add(l.row, name, rate)
	if peak, ok := peakMemory(d.pid); ok && l.memoryRow != "" {
		b.add(l.memoryRow, name, float64(peak)/(1<<20))
	}
	return nil
}

// firstReply times a process from its start, through initialize, to an echo.
func (b *bench) firstReply(p *process, row, column string) error {
	_, err := newDriver(p, smallText)
	b.add(row, column, float64(time.Since(p.began))/float64(time.Millisecond))
	return err
}
