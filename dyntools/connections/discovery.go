package connections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/bearer"
)

const offlineAccess = "offline_access"

// authority is an authorization server, and what to ask it for.
type authority struct {
	oauthex.AuthServerMeta
	resource string
	scopes   []string
}

// discover finds what the settings leave open.
func (c *Connection) discover(ctx context.Context) (*authority, error) {
	a := &authority{resource: c.resourceName(), scopes: c.config.Scopes}
	a.Issuer, a.AuthorizationEndpoint, a.TokenEndpoint = c.config.Issuer, c.config.AuthorizationURL, c.config.TokenURL
	if a.TokenEndpoint != "" {
		return a, nil
	}
	if a.Issuer == "" && c.resource == nil {
		return nil, errors.New("it has no issuer, no endpoints and no MCP server to ask for them")
	}
	// oauthex keeps a plain transport away from private networks, which suits an
	// address that a server names, but not one that the person has.
	lookup := &http.Client{Timeout: requestTimeout, Transport: struct{ http.RoundTripper }{c.set.client.Transport}}
	if c.resource != nil {
		if err := c.askResource(ctx, lookup, a); err != nil && c.config.Issuer == "" {
			return nil, err
		}
	}
	if c.config.Issuer == "" {
		lookup.Transport = c.set.client.Transport
	}
	if err := c.checkNamed(a.Issuer); err != nil {
		return nil, err
	}
	meta, err := auth.GetAuthServerMetadata(ctx, strings.TrimSuffix(a.Issuer, "/"), lookup)
	if err = cmp.Or(err, c.adopt(a, meta)); err != nil {
		return nil, fmt.Errorf("read the metadata of %s: %w; authorization_url, token_url and client_id can stand in for it", a.Issuer, err)
	}
	return a, nil
}

func (c *Connection) adopt(a *authority, meta *oauthex.AuthServerMeta) error {
	switch {
	case meta == nil:
		return errors.New("there is none")
	case meta.AuthorizationEndpoint == "" || meta.TokenEndpoint == "":
		return errors.New("it lacks an endpoint")
	case !slices.Contains(meta.CodeChallengeMethodsSupported, "S256"):
		return errors.New("the server does not offer PKCE with S256")
	}
	a.AuthServerMeta = *meta
	if c.config.Scopes == nil && len(a.scopes) > 0 && slices.Contains(meta.ScopesSupported, offlineAccess) && !slices.Contains(a.scopes, offlineAccess) {
		a.scopes = append(a.scopes, offlineAccess)
	}
	return errors.Join(c.checkNamed(meta.AuthorizationEndpoint), c.checkNamed(meta.TokenEndpoint), c.checkNamed(meta.RegistrationEndpoint))
}

// checkNamed refuses an address on this machine that a server elsewhere has named.
func (c *Connection) checkNamed(address string) error {
	if address == "" {
		return nil
	}
	namer := c.resource
	if c.config.Issuer != "" {
		namer, _ = url.Parse(c.config.Issuer) // the config has been checked
	}
	if target, err := url.Parse(address); err != nil || addressRule("", address, false).broken || local(target) && !local(namer) {
		return fmt.Errorf("%s names %q, which is not a safe address for it to name", originOf(namer), address)
	}
	return nil
}

// askResource reads an MCP server's challenge and its metadata (RFC 9728). A
// server with neither is taken to be its own authorization server.
func (c *Connection) askResource(ctx context.Context, lookup *http.Client, a *authority) error {
	challenge, err := c.challenge(ctx)
	if err != nil {
		return fmt.Errorf("ask the server how to sign in: %w", err)
	}
	meta, err := c.resourceMetadata(ctx, lookup, challenge["resource_metadata"])
	if err != nil {
		return err
	}
	a.Issuer = cmp.Or(a.Issuer, append(meta.AuthorizationServers, originOf(c.resource))[0])
	if c.config.Resource == nil {
		a.resource = cmp.Or(meta.Resource, a.resource)
	}
	if c.config.Scopes == nil {
		a.scopes = strings.Fields(cmp.Or(challenge["scope"], strings.Join(meta.ScopesSupported, " ")))
	}
	return nil
}

func (c *Connection) challenge(ctx context.Context) (map[string]string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.resource.String(), strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"ping"}`))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := c.set.client.Do(request)
	if err != nil {
		return nil, err
	}
	return bearer.Challenge(response), response.Body.Close()
}

// resourceMetadata accepts only a document that is about the server or its whole
// origin, so that a server cannot have tokens issued for another.
func (c *Connection) resourceMetadata(ctx context.Context, lookup *http.Client, named string) (*oauthex.ProtectedResourceMetadata, error) {
	origin := originOf(c.resource)
	root := origin + "/.well-known/oauth-protected-resource"
	places := slices.Compact([]string{root + strings.TrimSuffix(c.resource.EscapedPath(), "/"), root})
	if named != "" {
		if target, err := url.Parse(named); err != nil || originOf(target) != origin {
			lookup = &http.Client{Timeout: requestTimeout, Transport: c.set.client.Transport}
		}
		if err := c.checkNamed(named); err != nil {
			return nil, err
		}
		places = []string{named}
	}
	bare := strings.TrimSuffix(c.resource.String(), "/")
	var first error
	for _, place := range places {
		for _, name := range []string{bare, bare + "/", origin, origin + "/"} {
			meta, err := oauthex.GetProtectedResourceMetadata(ctx, place, name, lookup)
			if err == nil {
				return meta, nil
			}
			first = cmp.Or(first, err)
		}
	}
	if named != "" {
		return nil, first
	}
	return &oauthex.ProtectedResourceMetadata{}, nil
}
