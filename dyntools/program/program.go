// Package program makes tools that run a model's JavaScript, which can call the
// runtime's other tools. Each program has a child process of its own, whose code
// is in package engine. docs/programs.md is the manual.
package program

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/dyntools/program/internal/wire"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// The limits of a program, unless its [Config] has others.
const (
	defaultTimeout  = 30 * time.Second
	defaultMemory   = 128 << 20
	defaultMaxCalls = 1000
)

// minMemory is the least memory in which the engine has room for a program.
const minMemory = 1 << 20

const inputSchema = `{"type":"object","properties":{"code":{"type":"string","description":"The JavaScript to run."}},` +
	`"required":["code"],"additionalProperties":false}`

// Config defines a tool that runs programs.
type Config struct {
	Name string
	// Description may be empty. It goes before the text that explains programs
	// and the tools that they may call.
	Description string
	// Memory is how many bytes a program may use. The default is 128 MiB, and the least is 1 MiB.
	Memory int
	// MaxCalls is how many calls a program may make. The default is 1,000.
	MaxCalls int
	// Options are the tool's. [dyntools.Timeout] bounds a program's own running
	// time, which leaves out its waits for calls. The default is 30 s, or a day
	// with [dyntools.Background].
	Options []dyntools.Option
}

// Check returns what is wrong with the config, without any I/O: a
// [*dyntools.ConfigError], or the error of [dyntools.Tool.Check].
func (c Config) Check() error {
	_, err := c.tool(nil, nil)
	return err
}

// Toolset returns the toolset "program", for one runtime at a time. helper is the
// command line of a process that calls engine.Main, such as
// {"toolsidecar", "program-engine"}. It gets nothing of the environment.
func Toolset(helper []string, configs ...Config) dyntools.Toolset {
	var keeper *procgroup.Keeper
	return dyntools.Toolset{
		Name: "program",
		About: dyntools.InEnglish(protocol.Toolset{
			Type:        "program",
			Category:    "code",
			Icon:        "code",
			DisplayName: "Programs",
			Description: "Run JavaScript that calls other tools.",
		}),
		Open: func(context.Context) (tools []*dyntools.Tool, err error) {
			if len(helper) == 0 {
				return nil, errors.New("the helper's command line is empty")
			}
			keeper = procgroup.New()
			tools = make([]*dyntools.Tool, len(configs))
			for i, config := range configs {
				tools[i], err = config.tool(helper, keeper)
				if _, ok := errors.AsType[*dyntools.ConfigError](err); ok {
					return nil, fmt.Errorf("tool %q: %w", config.Name, err)
				}
				if err != nil {
					return nil, err
				}
			}
			return tools, nil
		},
		Close: func(context.Context) error { return keeper.Close() },
	}
}

// runner is one tool of one runtime.
type runner struct {
	Config
	helper    []string
	keeper    *procgroup.Keeper
	maxRecord int
	callable  atomic.Pointer[[]wire.Tool] // changes with the runtime's tools
}

func newRunner(c Config, helper []string, keeper *procgroup.Keeper) *runner {
	c.Memory = cmp.Or(c.Memory, defaultMemory)
	c.MaxCalls = cmp.Or(c.MaxCalls, defaultMaxCalls)
	return &runner{Config: c, helper: helper, keeper: keeper, maxRecord: maxRecord}
}

func (c Config) tool(helper []string, keeper *procgroup.Keeper) (*dyntools.Tool, error) {
	r := newRunner(c, helper, keeper)
	switch {
	case r.Memory < minMemory:
		err := fmt.Errorf("it must be at least %s, and is %d bytes", size(minMemory), c.Memory)
		return nil, &dyntools.ConfigError{Key: "memory", Err: err}
	case c.MaxCalls < 0:
		return nil, &dyntools.ConfigError{Key: "max_calls", Err: errors.New("it must not be negative")}
	}
	options := []dyntools.Option{
		dyntools.Type("program"),
		dyntools.RunsPrograms(r.link),
		dyntools.Replays(),
	}
	options = append(options, c.Options...)
	options = append(options, dyntools.DefaultTimeout(defaultTimeout))
	tool := dyntools.NewTool(c.Name, c.Description, json.RawMessage(inputSchema), r.run, options...)
	return tool, tool.Check()
}

// link takes note of the tools that programs may call, and returns the description.
func (r *runner) link(callable []protocol.Tool) string {
	tools := make([]wire.Tool, len(callable))
	for i, t := range callable {
		tools[i] = wire.Tool{Name: t.Name, Alias: protocol.ScriptName("", t.Name)}
	}
	r.callable.Store(&tools)
	return r.describe(callable)
}
