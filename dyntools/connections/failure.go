package connections

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// The recovery tools.
const (
	listTool    = "connections_list"
	handoffTool = "connections_create_handoff"
	oauthTool   = "oauth_start"
)

// ToolNames lists the tools of [Set.Toolset], sorted.
func ToolNames() []string { return []string{handoffTool, listTool, oauthTool} }

func (c *Connection) failf(code protocol.AuthCode, format string, args ...any) error {
	return &protocol.AuthFailure{
		Code: code, Message: c.set.options.Secrets.Mask(fmt.Sprintf(format, args...)),
		Details: protocol.AuthDetails{Category: protocol.AuthCategory, Connection: c.Name(), Recovery: c.recovery(code)},
	}
}

func (c *Connection) recovery(code protocol.AuthCode) protocol.Recovery {
	r := protocol.Recovery{ListConnectionsTool: listTool, ConfigureIntegrationTool: c.config.ConfigureTool}
	switch {
	case code == protocol.AuthScopeInsufficient:
		r.ScopeInstructions = fmt.Sprintf("Do not retry, and do not start a new sign-in: the same consent would fail the same way. "+
			"Tell the person which permission is lacking. It must be added to the scopes of [connections.%s] in the config, "+
			"or granted to their account by the service.", c.Name())
	case c.config.Type == OAuth:
		r.StartOAuthTool = oauthTool
		r.OAuthInstructions = fmt.Sprintf(`Call %s with {"connection": %q} and give the person its authorizationUrl, to open in their own browser. `+
			"Do not open it yourself, and never ask for a password, code or token in the chat. When they have signed in, repeat the call that failed.", oauthTool, c.Name())
	default:
		r.CreateConnectionTool = handoffTool
		r.ConnectionInstructions = fmt.Sprintf(`Call %s with {"connection": %q} and give the person its url, where they enter the key. `+
			"Do not open it yourself, and never ask for a key or any other secret in the chat. When they have saved it, repeat the call that failed.", handoffTool, c.Name())
	}
	return r
}

func (c *Connection) missingf(format string, args ...any) error {
	code, lack := protocol.AuthValueMissing, "has no key"
	if c.config.Type == OAuth {
		code, lack = protocol.AuthOAuthMissing, "is not signed in"
	}
	return c.failf(code, "The connection %s %s%s.", c.Name(), lack, fmt.Sprintf(format, args...))
}

// missing explains why nothing that is stored serves for an origin.
func (c *Connection) missing(stored record, origin string) error {
	var why string
	switch {
	case c.config.Approval && c.fits(stored.Pending):
		why = fmt.Sprintf(": a new credential waits for a person to confirm it, at the next call or with `toolsidecar connect %s --confirm CODE`", c.Name())
	case c.fits(stored.Active):
		why = fmt.Sprintf(" for %s: the stored credential was not entered for that address", origin)
	case stored.Active != nil:
		why = ": the stored credential was entered under other settings"
	case c.config.FromEnv != "":
		why = fmt.Sprintf(": the variable %s is not set", c.config.FromEnv)
	}
	if err := c.store().present(); err != nil {
		why += ". None can be stored, as " + err.Error()
	}
	return c.missingf("%s", why)
}

// unreadable reports a store's fault. A new credential would not mend it, so it
// has no recovery.
func (c *Connection) unreadable(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("the credential of the connection %s cannot be read: %w", c.Name(), err)
}

func (c *Connection) rejected(secret string) error {
	c.mu.Lock()
	c.refused = secret
	c.mu.Unlock()
	if c.config.Type == OAuth {
		return c.failf(protocol.AuthReauthRequired, "The service refused the token of the connection %s, even after a refresh.", c.Name())
	}
	return c.failf(protocol.AuthRejected, "The service refused the key of the connection %s.", c.Name())
}

// LacksScope returns the failure for a service that said insufficient_scope.
// needed is the scopes that it named, if any.
func (c *Connection) LacksScope(needed string) error {
	if needed != "" {
		needed = " The service asks for: " + c.quote(needed) + "."
	}
	return c.failf(protocol.AuthScopeInsufficient, "The token of the connection %s lacks a scope that this call needs.%s", c.Name(), needed)
}

// quote makes a short line of what a server said.
func (c *Connection) quote(said string) string {
	return fmt.Sprintf("%.300s", protocol.Printable(strings.Join(strings.Fields(c.set.options.Secrets.Mask(said)), " ")))
}
