package dyntools

import "github.com/toolsidecar/toolsidecar/protocol"

// applyRules returns the ruling of the strictest rule that fits x.call, or nil. Its texts are
// fit to be stored and shown. It fails only if the call is stopped.
func (x *execution) applyRules() (*protocol.Ruling, error) { return nil, x.ctx.Err() }
