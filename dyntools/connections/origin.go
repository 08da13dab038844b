package connections

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol/origin"
)

// isLocal is isLoopback, but also counts the names that resolvers commonly map to loopback.
func isLocal(target *url.URL) bool {
	name := strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	return origin.IsLoopback(target) || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// isUnencrypted reports whether a request to target crosses a network in the clear.
func isUnencrypted(target *url.URL) bool {
	return target.Scheme != "https" && !origin.IsLoopback(target)
}

// Bind says that a tool sends the secret to the origin of target. A credential
// that is entered holds for the origins bound by then, and for no others.
func (c *Connection) Bind(target *url.URL) error {
	if err := c.checkEncryption(target); err != nil {
		return err
	}
	c.origins = slices.Compact(slices.Sorted(slices.Values(append(c.origins, origin.Of(target)))))
	return nil
}

// BindResource is [Connection.Bind] for an MCP server, which is also the resource
// that OAuth tokens are asked for, and may name its authorization server.
func (c *Connection) BindResource(target *url.URL) error {
	if err := c.checkResource(target); err != nil {
		return err
	}
	c.resource = resourceOf(target)
	return c.Bind(target)
}

// CheckBound is [Connection.Bind] for a tool that may not add an origin. It changes nothing. A connection
// with no origin takes any, if its key has a source that works without one.
func (c *Connection) CheckBound(target *url.URL) error {
	hasSource := c.config.FromEnv != "" || c.config.FromCommand != nil
	if slices.Contains(c.origins, origin.Of(target)) || len(c.origins) == 0 && hasSource {
		return c.checkEncryption(target)
	}
	return fmt.Errorf("the secret of the connection %s is not meant for %s, "+
		"since no tool of the user's config sends it there", c.Name(), origin.Of(target))
}

// CheckBoundResource is [Connection.CheckBound] for an MCP server.
func (c *Connection) CheckBoundResource(target *url.URL) error {
	return cmp.Or(c.CheckBound(target), c.checkResource(target))
}

func resourceOf(target *url.URL) *url.URL {
	return &url.URL{
		Scheme:  target.Scheme,
		Host:    strings.ToLower(target.Host),
		Path:    target.Path,
		RawPath: target.RawPath,
	}
}

func (c *Connection) checkResource(target *url.URL) error {
	if c.config.Type == OAuth && c.config.Resource == nil && c.resource != nil && *c.resource != *resourceOf(target) {
		return fmt.Errorf("the connection %s signs in to %s already, and a token is for one server; "+
			"give this one a connection of its own", c.Name(), c.resource)
	}
	return nil
}

func (c *Connection) checkEncryption(target *url.URL) error {
	if isUnencrypted(target) && !c.config.AllowHTTP {
		return fmt.Errorf("the secret of the connection %s would go to %s in the clear; "+
			"use https://, or set allow_http = true on the connection", c.Name(), origin.Of(target))
	}
	return nil
}
