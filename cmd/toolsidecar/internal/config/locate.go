package config

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// part is a piece of a tool's definition that can be checked alone.
type part struct {
	at     *node
	input  json.RawMessage
	option dyntools.Option
}

// locate adds the line to a toolset's error about the tool. It is the line of the name
// or of a part that is wrong by itself, or else of the key that the error names.
func (t *tool) locate(cause error) error {
	if err := t.checkParts(); err != nil {
		return err
	}
	keyed, ok := errors.AsType[*dyntools.ConfigError](cause)
	if !ok {
		return t.table.faultf("%s", strings.TrimPrefix(cause.Error(), fmt.Sprintf("tool %q: ", t.name)))
	}
	if at := t.table.find(keyed.Key); at != t.table {
		return at.faultf("%v", keyed.Err)
	}
	return t.table.faultf("%v", keyed) // The key is not in the file, so the message must name it.
}

// checkParts checks the tool's name and then each part alone, and returns the first error.
func (t *tool) checkParts() error {
	for _, p := range append([]part{{at: t.table}}, t.parts...) {
		if err := p.check(t.name); err != nil {
			return p.at.faultf("%v", errors.Unwrap(err))
		}
	}
	return nil
}

// check builds a tool that has only this part, and checks it.
func (p part) check(name string) error {
	var options []dyntools.Option
	if p.option != nil {
		options = append(options, p.option)
	}
	if p.input == nil {
		p.input = json.RawMessage(`{"type":"object"}`)
	}
	doNothing := func(context.Context, *dyntools.Call) (dyntools.Result, error) { return dyntools.Result{}, nil }
	return dyntools.NewTool(name, "", p.input, doNothing, options...).Check()
}
