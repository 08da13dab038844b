package connections

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// The ways in which a client proves itself at the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// client is this program, as one authorization server knows it.
type client struct {
	ID       string `json:"id"`
	Secret   string `json:"secret,omitempty"` // only one that a registration gave
	Post     bool   `json:"post,omitzero"`    // the secret goes in the form
	TokenURL string `json:"tokenUrl"`
	// What it was registered for.
	Redirect, Scope string `json:"-"`
}

// identify returns a client's secret, and how to send it. The style is never left
// to oauth2, which would find it out by sending a one-time token twice.
func (c *Connection) identify(as client) (string, oauth2.AuthStyle, error) {
	secret := cmp.Or(as.Secret, strings.TrimSpace(os.Getenv(c.config.ClientSecretEnv)))
	switch {
	case secret == "" && c.config.ClientSecretEnv != "":
		return "", 0, fmt.Errorf("the variable %s, which holds the client's secret, is not set", c.config.ClientSecretEnv)
	case secret == "" || as.Post:
		return secret, oauth2.AuthStyleInParams, nil
	}
	return secret, oauth2.AuthStyleInHeader, nil
}

// enrol returns the configured client, or else registers one (RFC 7591), which
// then serves for the links of the next while too.
func (c *Connection) enrol(ctx context.Context, a *authority, redirect string) (client, error) {
	as := client{ID: c.config.ClientID, TokenURL: a.TokenEndpoint, Redirect: redirect, Scope: a.clientScope()}
	methods := a.TokenEndpointAuthMethodsSupported
	onlyPost := slices.Contains(methods, authPost) && !slices.Contains(methods, authBasic)
	if as.Post = c.config.ClientAuth == "post" || c.config.ClientAuth == "" && onlyPost; as.ID != "" {
		return as, nil
	}
	c.mu.Lock()
	known, fresh := c.registered.at(c.set.now())
	c.mu.Unlock()
	if fresh && known.TokenURL == as.TokenURL && known.Redirect == redirect && known.Scope == as.Scope {
		return known, nil
	}
	if err := c.register(ctx, a, &as); err != nil {
		instead := "a client_id"
		if a.ClientIDMetadataDocumentSupported {
			instead += ", such as the address of a client metadata document,"
		}
		return as, fmt.Errorf("register a client with %s: %w; %s can stand in for that", a.Issuer, err, instead)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.registered = recent[client]{as, c.set.now().Add(linkLife)}
	return as, nil
}

// clientScope is the scope to register. Some servers give a client no scope that
// it did not register, and others refuse to register one that they do not list.
func (a *authority) clientScope() string {
	if len(a.ScopesSupported) > 0 && slices.ContainsFunc(a.scopes, func(s string) bool { return !slices.Contains(a.ScopesSupported, s) }) {
		return ""
	}
	return strings.Join(a.scopes, " ")
}

// grantTypes are those to register. A server may refuse one that it does not list.
func (a *authority) grantTypes() []string {
	if len(a.GrantTypesSupported) > 0 && !slices.Contains(a.GrantTypesSupported, "refresh_token") {
		return []string{"authorization_code"}
	}
	return []string{"authorization_code", "refresh_token"}
}

// authMethods are those to register with, in the order to try them. To list none
// means basic alone (RFC 8414), though such a server may take a public client too.
func (a *authority) authMethods(post bool) []string {
	withSecret := authBasic
	if post {
		withSecret = authPost
	}
	switch listed := a.TokenEndpointAuthMethodsSupported; {
	case len(listed) == 0:
		return []string{authNone, withSecret}
	case slices.Contains(listed, authNone):
		return []string{authNone}
	}
	return []string{withSecret}
}

func (c *Connection) register(ctx context.Context, a *authority, as *client) error {
	err := errors.New("it offers no registration")
	if a.RegistrationEndpoint == "" {
		return err
	}
	for _, method := range a.authMethods(as.Post) {
		var reply *oauthex.ClientRegistrationResponse
		reply, err = oauthex.RegisterClient(ctx, a.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
			ClientName: "toolsidecar", ApplicationType: "native", RedirectURIs: []string{as.Redirect}, TokenEndpointAuthMethod: method,
			GrantTypes: a.grantTypes(), ResponseTypes: []string{"code"}, Scope: as.Scope,
		}, c.set.client)
		if err == nil {
			c.hide("registered", reply.ClientSecret)
			as.ID, as.Secret, as.Post = reply.ClientID, reply.ClientSecret, cmp.Or(reply.TokenEndpointAuthMethod, method) != authBasic
			return nil
		}
		if _, refusal := errors.AsType[*oauthex.ClientRegistrationError](err); !refusal {
			// oauthex appends the reply, which may hold a secret.
			cause, _, _ := strings.Cut(err.Error(), "{")
			return errors.New(strings.TrimRight(cause, " (:"))
		}
	}
	return err
}
