package connections

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// originOf returns a URL's scheme, host and port, in lower case and without a default port.
func originOf(target *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[target.Scheme]
	return target.Scheme + "://" + strings.TrimSuffix(strings.ToLower(target.Host), usual)
}

func isLoopback(target *url.URL) bool {
	address, err := netip.ParseAddr(target.Hostname())
	return err == nil && address.IsLoopback() || strings.EqualFold(target.Hostname(), "localhost")
}

// isLocal is isLoopback, but also counts the names that resolvers commonly map to loopback.
func isLocal(target *url.URL) bool {
	name := strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
	return isLoopback(target) || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

// isUnencrypted reports whether a request to target crosses a network in the clear.
func isUnencrypted(target *url.URL) bool { return target.Scheme != "https" && !isLoopback(target) }

// Bind says that a tool sends the secret to the origin of target. A credential
// that is entered holds for the origins bound by then, and for no others.
func (c *Connection) Bind(target *url.URL) error {
	if err := c.checkEncryption(target); err != nil {
		return err
	}
	c.origins = slices.Compact(slices.Sorted(slices.Values(append(c.origins, originOf(target)))))
	return nil
}

// BindResource is [Connection.Bind] for an MCP server, which is also the resource
// that OAuth tokens are asked for, and may name its authorization server.
func (c *Connection) BindResource(target *url.URL) error {
	resource := &url.URL{
		Scheme:  target.Scheme,
		Host:    strings.ToLower(target.Host),
		Path:    target.Path,
		RawPath: target.RawPath,
	}
	if c.config.Type == OAuth && c.config.Resource == nil && c.resource != nil && *c.resource != *resource {
		return fmt.Errorf("the connection %s signs in to %s already, and a token is for one server; "+
			"give this one a connection of its own", c.Name(), c.resource)
	}
	c.resource = resource
	return c.Bind(target)
}

func (c *Connection) checkEncryption(target *url.URL) error {
	if isUnencrypted(target) && !c.config.AllowHTTP {
		return fmt.Errorf("the secret of the connection %s would go to %s in the clear; "+
			"use https://, or set allow_http = true on the connection", c.Name(), originOf(target))
	}
	return nil
}
