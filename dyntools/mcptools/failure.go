package mcptools

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// untakenError says that the server has not acted on a request: it never got it,
// or turned it away at the door.
type untakenError struct {
	err error
	// stale says that the session was over, so that a new one may take it.
	stale bool
}

func (e *untakenError) Error() string { return e.err.Error() }
func (e *untakenError) Unwrap() error { return e.err }

func isUntaken(err error) bool {
	_, untaken := errors.AsType[*untakenError](err)
	return untaken
}

func isStale(err error) bool {
	untaken, ok := errors.AsType[*untakenError](err)
	return ok && untaken.stale
}

// isRPCError reports whether err is the server's own answer to a request.
func isRPCError(err error) bool {
	_, ok := errors.AsType[*jsonrpc.Error](err)
	return ok
}

// fail tells the three ways to have no result apart: the server did not take the
// call, it answered with an error, or nobody knows.
func (r *remote) fail(ctx context.Context, call *dyntools.Call, err error) (dyntools.Result, error) {
	refused, answered := errors.AsType[*jsonrpc.Error](err)
	switch {
	case ctx.Err() != nil:
		return dyntools.Result{}, ctx.Err()
	case isUntaken(err):
		return dyntools.Result{}, r.server.unavailable(err)
	case !answered:
		return dyntools.Result{}, fmt.Errorf("%w from the MCP server %s: %s", dyntools.ErrUnknownOutcome, r.server.Name, describe(err))
	case refused.Code == mcp.CodeURLElicitationRequired:
		return r.visit(ctx, call, refused)
	}
	return dyntools.Failure("The MCP server %s failed the call: %s", r.server.Name, describe(err)), nil
}

// unavailable keeps err in the chain, as it may be a failed sign-in.
func (s *server) unavailable(err error) error {
	if status, ok := errors.AsType[*statusError](err); ok && status.code < http.StatusInternalServerError {
		return fmt.Errorf("the MCP server %s refused the call: %w", s.Name, err)
	}
	if adviser, ok := s.Connection.(interface{ Advice() string }); ok && s.suspectsCredential(err) {
		err = fmt.Errorf("%w\nIts credential, from the connection %s, may be the cause. If so: %s", err, s.Connection.Name(), adviser.Advice())
	}
	return fmt.Errorf("the call was not made, as the MCP server %s is not available: %w", s.Name, err)
}

// suspectsCredential reports whether a program that was given a secret has exited.
// It has no other way to refuse one at its start.
func (s *server) suspectsCredential(err error) bool {
	_, exited := errors.AsType[*exitError](err)
	return exited && s.Connection != nil
}

// describe spells an error, with the code and the data of a server's own.
func describe(err error) string {
	refused, ok := errors.AsType[*jsonrpc.Error](err)
	switch {
	case !ok:
		return err.Error()
	case len(refused.Data) == 0:
		return fmt.Sprintf("%s (code %d)", refused.Message, refused.Code)
	}
	return fmt.Sprintf("%s (code %d, data %s)", refused.Message, refused.Code, refused.Data)
}
