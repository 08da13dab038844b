package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// proxy runs cat in place of Codex, so each frame that is counted passes the proxy in both directions.
func (b *bench) proxy(ctx context.Context, row string) error {
	proxied, err := b.configured(`builtins = ["echo"]`, "proxy", "--", "cat")
	if err != nil {
		return err
	}
	proxied.dialect = catDialect()
	direct := server{cat, []string{"cat"}, catDialect(), b.dir}
	for column, s := range map[string]server{subject: proxied, baseline: direct} {
		if err := s.with(ctx, func(p *process) error { return b.frames(p, row, column) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) frames(p *process, row, column string) error {
	const (
		ids   = `"threadId":"01a2ad0e-c2f8-7af3-947f-b1091aa96f4f","turnId":"01a2ad0e-c301-7c52-8a1e-5d7f0b3c9e21"`
		delta = `{"method":"item/agentMessage/delta","params":{` + ids +
			`,"itemId":"m1","delta":"a few words"}}` + "\n"
		completed = `{"method":"item/completed","params":{` + ids +
			`,"item":{"type":"agentMessage","id":"m1","text":"a few words"}}}` + "\n"
		size = 10_000
	)
	batch := bytes.Repeat([]byte(strings.Repeat(delta, 9)+completed), size/10)
	if err := p.roundTrip(batch); err != nil { // The first batch waits for the start, and is not timed.
		return err
	}
	began := time.Now()
	frames := 0
	for ; frames == 0 || time.Since(began) < b.span; frames += size {
		if err := p.roundTrip(batch); err != nil {
			return err
		}
	}
	b.add(row, column, float64(frames)/time.Since(began).Seconds())
	return nil
}

// roundTrip sends a batch, which must come back byte for byte.
func (p *process) roundTrip(batch []byte) error {
	var writer sync.WaitGroup
	writer.Go(func() { _, _ = p.in.Write(batch) }) // the reader sees a failure too
	defer writer.Wait()
	got := make([]byte, len(batch))
	if _, err := io.ReadFull(p.out, got); err != nil {
		return err
	}
	if !bytes.Equal(got, batch) {
		return fmt.Errorf("the frames came back changed: %.300s", got)
	}
	return nil
}
