package command

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// Connection is a [dyntools.Connection] that can be told of a refusal.
type Connection interface {
	dyntools.Connection
	// Rejected reports that a service refused the secret. It returns nil if the connection now has
	// another secret, and otherwise the error to give the model.
	Rejected(ctx context.Context, secret string) error
	// LacksScope returns the error to give the model when the token lacks a scope.
	LacksScope(ctx context.Context, needed string) error
}

func (c Config) checkExitCodes() error {
	for _, exit := range []struct {
		key  string
		code int
	}{{"rejected_exit_code", c.RejectedExitCode}, {"scope_exit_code", c.ScopeExitCode}} {
		switch {
		case exit.code < 0 || exit.code > 255:
			return &dyntools.ConfigError{Key: exit.key, Err: errors.New("it must be from 1 to 255")}
		case exit.code != 0 && c.Connection == nil:
			return &dyntools.ConfigError{Key: exit.key, Err: errors.New("it needs a connection")}
		}
	}
	if c.ScopeExitCode != 0 && c.ScopeExitCode == c.RejectedExitCode {
		return &dyntools.ConfigError{Key: "scope_exit_code", Err: errors.New("it must differ from rejected_exit_code")}
	}
	return nil
}

// credential returns the connection's secret, and the variable that carries it.
func (c *command) credential(ctx context.Context) (secret string, variables []string, err error) {
	if c.Connection == nil {
		return "", nil, nil
	}
	name, secret, err := c.Connection.Variable(ctx)
	return secret, []string{name + "=" + secret}, err
}

// failed builds the result of a command that exited with a code other than 0. The command is
// not run again with a renewed secret, since it may have had effects before it was refused.
func (c *command) failed(
	ctx context.Context, state *os.ProcessState, secret string, out *output,
) (dyntools.Result, error) {
	switch state.ExitCode() {
	case c.ScopeExitCode:
		return dyntools.Result{}, c.Connection.LacksScope(ctx, "")
	case c.RejectedExitCode:
		if err := c.Connection.Rejected(ctx, secret); err != nil {
			return dyntools.Result{}, err
		}
		const renewed = "%s The credential of the connection %s was refused, and has been renewed since. " +
			"Call again, unless the command had effects before that."
		return out.failure(fmt.Sprintf(renewed, describeExit(state), c.Connection.Name())), nil
	}
	return out.failure(describeExit(state)), nil
}
