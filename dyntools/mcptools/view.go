package mcptools

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// view is a server's tools under the settings of one config. Each open [dyntools.Toolset] is one.
// A server has several while the calls that began before a reload still run.
type view struct {
	toolset *toolset
	config  Config
	notices chan<- dyntools.Notice
	guard   *dyntools.Tool // its output guardrails check the notices
	about   atomic.Pointer[protocol.MCPServer]

	// The lock of the toolset's views guards these.
	remotes map[string]*remoteTool // by the server's own names
	tools   []*dyntools.Tool
	relays  []*dyntools.Tool
	update  func([]*dyntools.Tool) // gives the runtime the tools; nil unless that watches
	ending  bool                   // the runtime has stopped watching

	warning sync.Mutex // guards warned, and is held while a warning is given
	warned  map[string]bool
}

func (v *view) allToolsLocked() []*dyntools.Tool { return slices.Concat(v.tools, v.relays) }

func (v *view) warn(text string) { v.report(Warning{}, text) }

// report gives each warning once. To bound its memory it forgets them all after a few
// thousand, so a warning may then come again.
func (v *view) report(fault Warning, text string) {
	v.warning.Lock()
	defer v.warning.Unlock()
	if v.warned[text] {
		return
	}
	if len(v.warned) > 4096 {
		clear(v.warned)
	}
	v.warned[text] = true
	fault.Err = errors.New(protocol.Printable(v.config.Secrets.Mask(text)))
	v.config.Warn(&fault)
}

// buildLocked makes the tools and the relays of a listing. They take the place of before.
func (v *view) buildLocked(known shownListing, before map[string]*remoteTool) {
	v.remotes = v.toolset.remotesOf(known.listing, func(string) {}) // The toolset has warned.
	distrust(v.remotes, before)
	v.tools = v.buildToolsLocked(known)
	v.buildRelaysLocked(known.Features)
}

func (v *view) buildToolsLocked(known shownListing) []*dyntools.Tool {
	originals := slices.Sorted(maps.Keys(v.remotes))
	warn := func(fault Warning, text string) {
		if known.current { // A list from the cache does not show that the config is wrong.
			v.report(fault, text)
		}
	}
	names := toolNames{prefix: v.config.Name, originals: originals, served: known.Names}
	included := names.matching("include", v.config.Include, warn)
	excluded := names.matching("exclude", v.config.Exclude, warn)
	settings, unguarded := names.assign(v.config.Tools, warn)
	shared := dyntools.Share(v.inputSchemasLocked())(v.config.Shared...)
	tools := []*dyntools.Tool{}
	for _, own := range originals {
		if len(v.config.Include) > 0 && !included[own] || excluded[own] {
			continue
		}
		r := v.remotes[own]
		if r.isForApps() {
			continue
		}
		r.preface = v.config.Description
		r.settings = v.config.Defaults
		if entry, ok := settings[own]; ok {
			r.settings = entry
		}
		r.settings.Options = append([]dyntools.Option{shared}, r.settings.Options...)
		if r.method == methodCall {
			r.settings.Options = append(r.settings.Options, dyntools.Refresh(v.toolset.refresher(r)))
		}
		if unguarded { // Any tool may be the one that the guard was meant for.
			r.settings.Options = append(r.settings.Options, dyntools.Approval(), dyntools.IgnoreAllowRules())
		}
		tool, err := r.tool(known.Names[own])
		fault, inConfig := errors.AsType[*dyntools.ConfigError](err)
		switch {
		case inConfig:
			warn(r.explainFault(fault, shared, names.keyOf(own, v.config.Tools)))
		case err != nil:
			v.warn(fmt.Sprintf("the MCP tool %.200q is left out: %v", own, err))
		default:
			r.served = true
			tools = append(tools, tool)
		}
	}
	if v.config.Connection != nil && known.ConnectTool {
		tools = append(tools, v.connectTool())
	}
	return tools
}
