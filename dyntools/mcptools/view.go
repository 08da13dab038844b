package mcptools

import (
	"errors"
	"fmt"
	"maps"
	"slices"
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

	warned warnings
}

func (v *view) allToolsLocked() []*dyntools.Tool { return slices.Concat(v.tools, v.relays) }

// report gives a warning about the view's tools or its config, once.
func (v *view) report(fault Warning, text string) {
	v.warned.once(text, func() { v.giveWarning(fault, text) })
}

func (v *view) giveWarning(fault Warning, text string) {
	fault.Err = errors.New(protocol.Printable(v.config.Secrets.Mask(text)))
	v.config.Warn(&fault)
}

// warnLeftOut tells of a tool that no setting can make usable.
func (v *view) warnLeftOut(own, why string) {
	if own == "" {
		v.report(Warning{}, "an MCP tool is left out: "+why)
		return
	}
	const format = "the MCP tool %.200q is left out: %s; to silence this, add its name to the server's exclude"
	v.report(Warning{}, fmt.Sprintf(format, own, why))
}

// buildLocked makes the tools and the relays of a listing. They take the place of before.
func (v *view) buildLocked(known shownListing, before map[string]*remoteTool) {
	unsound := map[string][]string{}
	v.remotes = v.toolset.remotesOf(known.listing, func(own, why string) { unsound[own] = append(unsound[own], why) })
	distrust(v.remotes, before)
	v.tools = v.buildToolsLocked(known, unsound)
	v.buildRelaysLocked(known.Features)
}

// buildToolsLocked also warns of the tools whose definitions are unsound, for the reasons given.
func (v *view) buildToolsLocked(known shownListing, unsound map[string][]string) []*dyntools.Tool {
	originals := slices.Sorted(maps.Keys(v.remotes))
	warn := func(fault Warning, text string) {
		if known.current { // A list from the cache does not show that the config is wrong.
			v.report(fault, text)
		}
	}
	names := toolNames{prefix: v.config.Name, originals: originals, served: known.Names}
	isWanted := names.with(unsound).wanted(v.config.Include, v.config.Exclude, warn)
	for _, own := range slices.Sorted(maps.Keys(unsound)) {
		if isWanted(own) {
			for _, why := range unsound[own] {
				v.warnLeftOut(own, why)
			}
		}
	}
	settings, unguarded := names.assign(v.config.Tools, warn)
	shared := dyntools.Share(v.inputSchemasLocked())(v.config.Shared...)
	tools := []*dyntools.Tool{}
	for _, own := range originals {
		if !isWanted(own) {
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
			v.warnLeftOut(own, err.Error())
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
