package main

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"
)

// declare times a start up to the reply to thread/declare. No two schemas are alike.
func (b *bench) declare(ctx context.Context, row string) error {
	for range b.starts {
		for column, tools := range map[string]int{subject: 1000, baseline: 100} {
			s, err := b.configured(manyTools(tools), "serve")
			if err != nil {
				return err
			}
			err = s.with(ctx, func(p *process) error {
				const request = `{"id":2,"method":"thread/declare","params":{"threadId":"thread"}}` + "\n"
				line, err := p.exchange([]byte(request))
				b.add(row, column, float64(time.Since(p.began))/float64(time.Millisecond))
				if found := bytes.Count(line, []byte(`"name":"head_`)); err == nil && found != tools {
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
	config.WriteString("declared_tools_limit = \"100MB\"\n") // Otherwise they are left to find_tools.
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
