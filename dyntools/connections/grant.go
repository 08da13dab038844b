package connections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	// requestTimeout bounds a request to an authorization server.
	requestTimeout = 30 * time.Second
	// headroom is how long before its expiry a token is renewed, at most.
	headroom = time.Minute
)

// grant is what a sign-in yields besides the access token.
type grant struct {
	Client       client    `json:"client"`
	Resource     string    `json:"resource,omitempty"`
	Scopes       []string  `json:"scopes"`
	Asked        []string  `json:"asked,omitempty"` // a server may leave offline_access out of Scopes
	RefreshToken string    `json:"refreshToken,omitempty"`
	Due          time.Time `json:"due,omitzero"` // when to refresh; zero if the token does not expire
	Expiry       time.Time `json:"expiry,omitzero"`
	// Revoked is set once the server has refused it for good, so that nobody asks again.
	Revoked bool `json:"revoked,omitzero"`
}

// withToken returns a copy of a sign-in that holds a token just issued.
func (c *Connection) withToken(old *credential, token *oauth2.Token) *credential {
	next, g := *old, *old.Grant
	next.Secret, next.Grant = token.AccessToken, &g
	g.RefreshToken, g.Due, g.Expiry = cmp.Or(token.RefreshToken, g.RefreshToken), time.Time{}, time.Time{}
	if scope, _ := token.Extra("scope").(string); scope != "" {
		g.Scopes = strings.Fields(scope)
	}
	if !token.Expiry.IsZero() {
		life := time.Until(token.Expiry)
		g.Expiry = c.set.now().Add(life)
		g.Due = g.Expiry.Add(-min(headroom, life/4))
	}
	c.mask(&next)
	return &next
}

func passed(moment, now time.Time) bool { return !moment.IsZero() && !now.Before(moment) }

// accessToken returns a sign-in's token, renewed if that is due.
func (c *Connection) accessToken(ctx context.Context, seen *credential) (string, error) {
	c.saveRenewal(ctx)
	if !seen.Grant.Revoked && !passed(seen.Grant.Due, c.set.now()) {
		return seen.Secret, nil
	}
	active, err := c.refresh(ctx, func(active *credential) bool { return active.Grant.Expiry.Equal(seen.Grant.Expiry) })
	switch {
	case err == nil && active.ID != seen.ID: // a new sign-in, perhaps for other origins
		return "", fmt.Errorf("the connection %s has just been signed in anew; call again", c.Name())
	case err == nil:
		return active.Secret, nil
	case ctx.Err() == nil && !seen.Grant.Revoked && !passed(seen.Grant.Expiry, c.set.now()):
		return seen.Secret, nil
	}
	return "", err
}

// refresh renews the stored token if, read again under the lock, it is still the
// stale one. A rotated token is stored even if ctx ends meanwhile.
func (c *Connection) refresh(ctx context.Context, stale func(*credential) bool) (*credential, error) {
	return locked(ctx, c, func() (*credential, error) {
		stored, err := c.load()
		old := stored.Active
		switch {
		case err != nil:
			return nil, c.unreadable(err)
		case !c.fits(old) || old.Grant == nil:
			return nil, c.missing(stored, "")
		case old.Grant.Revoked:
			return nil, c.revoked()
		case !stale(old):
			return old, nil
		case old.Grant.RefreshToken == "":
			return nil, c.failf(protocol.AuthReauthRequired, "The token of the connection %s is no longer good, and the server gave no means to refresh it.", c.Name())
		}
		token, err := c.redeem(context.WithoutCancel(ctx), old.Grant)
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && c.endsSignIn(refusal.ErrorCode) {
			old.Grant.Revoked, old.Grant.RefreshToken = true, ""
			c.keepRenewal(stored, old)
			if refusal.ErrorCode == "invalid_client" {
				c.mu.Lock()
				c.registered = recent[client]{}
				c.mu.Unlock()
			}
			return nil, c.revoked()
		} else if err != nil {
			return nil, c.failf(protocol.AuthRefreshFailed, "The token of the connection %s could not be refreshed: %s. The sign-in is kept, and a later call tries again.", c.Name(), c.describe(err))
		}
		next := c.withToken(old, token)
		c.keepRenewal(stored, next)
		return next, nil
	})
}

// endsSignIn reports whether only a new sign-in can mend a refused refresh. A
// server may forget a client that was registered, or let its secret expire. The
// secret of a configured client can be corrected.
func (c *Connection) endsSignIn(code string) bool {
	return code == "invalid_grant" || code == "invalid_client" && c.config.ClientID == ""
}

func (c *Connection) revoked() error {
	return c.failf(protocol.AuthReauthRequired, "The sign-in of the connection %s has expired or was revoked.", c.Name())
}

// redeem goes through clientcredentials, which lets the grant be chosen, because
// oauth2's own refresh cannot send a resource.
func (c *Connection) redeem(ctx context.Context, g *grant) (*oauth2.Token, error) {
	secret, style, err := c.identify(g.Client)
	if err != nil {
		return nil, err
	}
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}}
	if g.Resource != "" {
		form.Set("resource", g.Resource)
	}
	request := clientcredentials.Config{ClientID: g.Client.ID, ClientSecret: secret, TokenURL: g.Client.TokenURL, AuthStyle: style, EndpointParams: form}
	return request.Token(context.WithValue(ctx, oauth2.HTTPClient, c.set.client))
}

// describe leaves out a token endpoint's body, which may hold tokens.
func (c *Connection) describe(err error) string {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return c.quote(err.Error())
	}
	return c.answered(fmt.Sprintf("%d %s", refusal.Response.StatusCode, refusal.ErrorCode), refusal.ErrorDescription)
}

func (c *Connection) answered(code, description string) string {
	if description != "" {
		code += " (" + description + ")"
	}
	return c.quote("the server answered " + code)
}

// resourceName is the resource that the settings ask tokens for, or "".
func (c *Connection) resourceName() string {
	switch {
	case c.config.Resource != nil:
		return *c.config.Resource
	case c.resource != nil:
		return c.resource.String()
	}
	return ""
}
