package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// command times printf as a command tool and as a child of this process, in turn.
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
		asTool := func() error {
			_, err := d.rate(1, 0)
			return err
		}
		return b.alternate(row, timed(asTool), timed(func() error { return spawn(program) }))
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
