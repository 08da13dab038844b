package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// The two columns of a comparison.
const (
	subject  = "subject"
	baseline = "baseline"
)

// comparison is a row that sets toolsidecar against a baseline, not a peer.
type comparison struct {
	key               string // for -rows
	name              string
	subject, baseline string // what each figure is
	// The target is one of these three.
	most       float64 // a ceiling on the ratio of subject to baseline
	leastRatio float64 // a floor on that ratio
	least      float64 // a floor on the subject's figure
	// round takes one sample, or more, of each column.
	round func(ctx context.Context, row string) error
}

func (b *bench) comparisons() []comparison {
	return []comparison{{
		key:      "restart",
		name:     "start on a state file, ms",
		subject:  fmt.Sprintf("with %d questions left by a killed process", b.questions),
		baseline: "with an empty file",
		most:     3,
		round:    b.restarts,
	}, {
		key:      "command",
		name:     "a read-only command, µs",
		subject:  "as a tool",
		baseline: "as a bare spawn",
		most:     1.3,
		round:    b.command,
	}, {
		key:      "proxy",
		name:     "foreign frames to cat and back, frames/s",
		subject:  "through the proxy",
		baseline: "directly",
		least:    100_000,
		round:    b.proxy,
	}, {
		key:      "interrupt",
		name:     "an interrupt while other calls wait on a person, µs",
		subject:  fmt.Sprintf("with %d", b.waiting),
		baseline: "with 10",
		most:     2,
		round:    b.interrupts(onPerson),
	}, {
		key:      "interrupt",
		name:     "an interrupt while other calls wait for a slot, µs",
		subject:  fmt.Sprintf("with %d", b.waiting),
		baseline: "with 10",
		most:     2,
		round:    b.interrupts(forSlot),
	}, {
		key:      "declare",
		name:     "start and declare, ms",
		subject:  "1000 tools",
		baseline: "100 tools",
		most:     12,
		round:    b.declare,
	}, {
		key:        "journal",
		name:       "the TypeScript SDK's echo, 64 at a time, calls/s",
		subject:    "wrapped and journalled",
		baseline:   "alone",
		leastRatio: 0.2,
		round:      b.journalled,
	}, {
		key:      "log",
		name:     "log --limit 20, µs",
		subject:  fmt.Sprintf("with %d calls", b.longJournalCalls),
		baseline: fmt.Sprintf("with %d", b.shortJournalCalls),
		most:     2,
		round:    b.logs,
	}}
}

// writeConfig puts a config in a new folder. It returns the flags that name the
// config and a state file beside it.
func (b *bench) writeConfig(config string) (flags []string, err error) {
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "config.toml")
	flags = []string{"--config", path, "--state", filepath.Join(dir, "state.db")}
	return flags, os.WriteFile(path, []byte(config), 0o600)
}

// configured returns a toolsidecar with a config and a state file of its own.
func (b *bench) configured(config, subcommand string, args ...string) (server, error) {
	flags, err := b.writeConfig(config)
	command := slices.Concat([]string{b.binary, subcommand}, flags, args)
	return server{ours, command, sidecarDialect("echo"), b.dir}, err
}

// command runs printf as a tool and from here, turn about.
func (b *bench) command(ctx context.Context, row string) error {
	program, err := exec.LookPath("printf")
	if err != nil {
		return err
	}
	s, err := b.configured(fmt.Sprintf(`[tools.echo]
type = "command"
description = "Print the text."
command = [%q, "%%s", "{text}"]
read_only = true
args.text = { type = "string" }`, program), "serve")
	if err != nil {
		return err
	}
	return s.with(ctx, func(p *process) error {
		d, err := newDriver(p, smallText)
		if err != nil {
			return err
		}
		return b.alternate(row, timed(func() error { _, err := d.rate(1, 0); return err }), timed(func() error { return spawn(program) }))
	})
}

func spawn(program string) error {
	text := strings.Repeat("x", smallText)
	out, err := exec.Command(program, "%s", text).Output()
	if err == nil && string(out) != text {
		return fmt.Errorf("%s printed %q", program, out)
	}
	return err
}

// step does something once, and returns how long the part that counts took.
type step func() (time.Duration, error)

func timed(f func() error) step {
	return func() (time.Duration, error) {
		began := time.Now()
		err := f()
		return time.Since(began), err
	}
}

// alternate takes two steps in turn for a span, and adds the median of each in µs.
func (b *bench) alternate(row string, ofSubject, ofBaseline step) error {
	times := map[string][]float64{}
	for began := time.Now(); len(times) == 0 || time.Since(began) < b.span; {
		for column, take := range map[string]step{subject: ofSubject, baseline: ofBaseline} {
			took, err := take()
			if err != nil {
				return err
			}
			times[column] = append(times[column], float64(took)/float64(time.Microsecond))
		}
	}
	for column, samples := range times {
		b.add(row, column, median(samples))
	}
	return nil
}

// proxy has cat stand for Codex, so each frame that is counted passes both ways.
func (b *bench) proxy(ctx context.Context, row string) error {
	proxied, err := b.configured(`builtins = ["echo"]`, "proxy", "--", "cat")
	if err != nil {
		return err
	}
	proxied.dialect = catDialect()
	for column, s := range map[string]server{subject: proxied, baseline: {cat, []string{"cat"}, catDialect(), b.dir}} {
		if err := s.with(ctx, func(p *process) error { return b.frames(p, row, column) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) frames(p *process, row, column string) error {
	const (
		ids       = `"threadId":"01a2ad0e-c2f8-7af3-947f-b1091aa96f4f","turnId":"01a2ad0e-c301-7c52-8a1e-5d7f0b3c9e21"`
		delta     = `{"method":"item/agentMessage/delta","params":{` + ids + `,"itemId":"m1","delta":"a few words"}}` + "\n"
		completed = `{"method":"item/completed","params":{` + ids + `,"item":{"type":"agentMessage","id":"m1","text":"a few words"}}}` + "\n"
		size      = 10_000
	)
	batch := bytes.Repeat([]byte(strings.Repeat(delta, 9)+completed), size/10)
	if err := p.reflect(batch); err != nil { // it has started
		return err
	}
	began, frames := time.Now(), 0
	for ; frames == 0 || time.Since(began) < b.span; frames += size {
		if err := p.reflect(batch); err != nil {
			return err
		}
	}
	b.add(row, column, float64(frames)/time.Since(began).Seconds())
	return nil
}

// reflect sends a batch, which must come back byte for byte.
func (p *process) reflect(batch []byte) error {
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

// declare times a start up to the reply to thread/declare. No two schemas are alike.
func (b *bench) declare(ctx context.Context, row string) error {
	for range b.starts {
		for column, tools := range map[string]int{subject: 1000, baseline: 100} {
			s, err := b.configured(manyTools(tools), "serve")
			if err != nil {
				return err
			}
			err = s.with(ctx, func(p *process) error {
				line, err := p.exchange([]byte(`{"id":2,"method":"thread/declare","params":{"threadId":"thread"}}` + "\n"))
				b.add(row, column, float64(time.Since(p.began))/float64(time.Millisecond))
				if found := bytes.Count(line, []byte(`"inputSchema"`)); err == nil && found != tools {
					return fmt.Errorf("%d tools were declared, not %d: %.300s", found, tools, line)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func manyTools(n int) string {
	var config strings.Builder
	for i := range n {
		fmt.Fprintf(&config, `[tools.head_%[1]d]
type = "command"
description = "Print the start of a file of kind %[1]d."
command = ["head", "-n", "{lines}", "--", "{path}"]
args.path = { type = "string", description = "A file of kind %[1]d." }
args.lines = { type = "integer", minimum = 1, default = %[1]d }
`, i+1)
	}
	return config.String()
}
