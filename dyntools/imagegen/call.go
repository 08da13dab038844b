package imagegen

import (
	"context"
	"fmt"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// fingerprint binds an approval to the model and the address. It also makes every check of
// the call, so that nobody is asked to approve one that cannot run.
func (s *toolset) fingerprint(call *dyntools.Call) ([]byte, error) {
	_, err := s.prepare(call)
	return fmt.Appendf(nil, "%q %q", s.Model, s.base), err
}

// preparedCall is a call that has passed every check.
type preparedCall struct {
	args   arguments
	to     endpoint
	inputs []image
}

func (s *toolset) prepare(call *dyntools.Call) (preparedCall, error) {
	args, err := decodeArguments(call.Arguments)
	if err != nil {
		return preparedCall{}, err
	}
	to, err := s.endpoint(call.Secrets())
	if err != nil {
		return preparedCall{}, err
	}
	inputs, err := readInputs(call, args)
	if err != nil {
		return preparedCall{}, failf("Invalid arguments: %v", err)
	}
	return preparedCall{args: args, to: to, inputs: inputs}, nil
}

func (s *toolset) run(ctx context.Context, call *dyntools.Call, op operation) (dyntools.Result, error) {
	prepared, err := s.prepare(call)
	if err != nil {
		return dyntools.Result{}, err
	}
	form := s.form(prepared.args)
	if form.Stream {
		call.Progress(op.starting)
	}
	got, err := prepared.to.request(ctx, op, form, prepared.inputs, call.Progress)
	if err != nil {
		return dyntools.Result{}, err
	}
	return s.saveAndReport(call, prepared.args, got)
}
