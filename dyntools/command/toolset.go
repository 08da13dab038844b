package command

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// toolset is what the commands of one runtime share.
type toolset struct {
	helper  string
	keeper  *procgroup.Keeper
	channel *channel
}

// Toolset returns the toolset "command", for one runtime at a time. helper is
// the path that commands get as $TOOLSIDECAR; if it is empty they get none.
// Closing the toolset kills the commands that still run.
func Toolset(helper string, configs ...Config) dyntools.Toolset {
	var set *toolset
	return dyntools.Toolset{
		Name: "command",
		About: dyntools.InEnglish(protocol.Toolset{
			Type:        "command",
			Category:    "system",
			Icon:        "terminal",
			DisplayName: "Commands",
			Description: "Run programs of this machine, with no shell.",
		}),
		Open: func(context.Context) ([]*dyntools.Tool, error) {
			set = &toolset{helper: helper, keeper: procgroup.New(), channel: newChannel()}
			return set.open(configs)
		},
		Close: func(context.Context) error { return errors.Join(set.keeper.Close(), set.channel.close()) },
	}
}

func (s *toolset) open(configs []Config) (tools []*dyntools.Tool, err error) {
	// Commands run in other folders, so no path may stay relative.
	if launch.IsPath(s.helper) {
		s.helper, err = filepath.Abs(s.helper)
		if err != nil {
			return nil, err
		}
	}
	for _, config := range configs {
		config.Dir, err = filepath.Abs(config.Dir)
		if err != nil {
			return nil, err
		}
		tool, err := config.tool(s)
		if keyed, ok := errors.AsType[*dyntools.ConfigError](err); ok {
			return nil, fmt.Errorf("tool %q: %w", config.Name, keyed)
		}
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}
