package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestConfigLimits(t *testing.T) {
	t.Parallel()
	const (
		head = "[tools.a]\ntype = 'prompt'\ndescription = 'A.'\n"
		file = head + "template = 'a'\ninput_schema = 'schema.json'"
		most = 16*mib - kib
	)
	inline := func(value func() string) func(*process) {
		return func(p *process) {
			p.file("config.toml", head+"template = 'a'\ninput_schema = { type = 'object', x-a = "+value()+" }")
		}
	}
	schema := func(value func() string) func(*process) {
		return func(p *process) { p.file("schema.json", `{"type":"object","x-a":`+value()+"}") }
	}
	text := func(size int) func() string { return func() string { return `"` + strings.Repeat("x", size) + `"` } }
	nested := func(levels int) func() string { return func() string { return nest(levels) } }
	sparse := func(name string) func(*process) {
		return func(p *process) {
			p.file(name, "")
			check(p.t, os.Truncate(filepath.Join(p.dir, name), 8<<30))
		}
	}
	config := func(format string, unit string, n int) func(*process) {
		return func(p *process) { p.file("config.toml", fmt.Sprintf(format, strings.Repeat(unit, n))) }
	}
	const tool, connection = "[tools.%s]\ntype = 'prompt'\ndescription = 'A.'\ntemplate = 'a'", "[connections.%s]\ntype = 'api_key'"
	for name, c := range map[string]struct {
		write func(*process)
		slow  bool
		fault string // none if it is within the limit
	}{
		"size, below":                {config(head+"template = '%s'", "x", most), true, ""},
		"size, above":                {sparse("config.toml"), false, "16 MiB"},
		"a schema's size, below":     {schema(text(most)), true, ""},
		"a schema's size, above":     {sparse("schema.json"), false, "16 MiB"},
		"depth, below":               {inline(nested(250)), false, ""},
		"depth, above":               {inline(nested(sized(mib, most) / 2)), false, "levels deep"},
		"depth of a key, above":      {config("%sa = 1", "a.", mib/4), false, "256"},
		"depth of a table, above":    {config("[%sa]", "a.", mib/4), false, "256"},
		"a schema's depth, below":    {schema(nested(250)), false, ""},
		"a schema's depth, above":    {schema(nested(sized(mib, most) / 2)), false, "max depth"},
		"a tool's name, below":       {config(tool, "x", 128), false, ""},
		"a tool's name, above":       {config(tool, "x", sized(64*kib, mib)), false, "128"},
		"a connection's name, below": {config(connection, "x", 64), false, ""},
		"a connection's name, above": {config(connection, "x", sized(64*kib, mib)), false, "64"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.slow && !*full {
				t.Skip("slow; run with -full")
			}
			t.Parallel()
			dir := folder(t, file)
			c.write(&process{t: t, dir: dir})
			p := launch(t, dir, base+sized(0, 256*mib), cpuCap(), "serve")
			check(t, p.CloseInput())
			code, err := p.Wait()
			check(t, err)
			said := p.Stderr()
			if refused := code == 2 && strings.HasPrefix(said, "toolsidecar: ") && strings.Contains(said, c.fault); c.fault == "" && code != 0 || c.fault != "" && !refused {
				t.Errorf("exit code %d; want the fault %q", code, c.fault)
			}
		})
	}
}
