// Package connections gives tools their credentials, and lets a person supply one
// without putting it in the chat: an API key on a loopback page, or an OAuth
// sign-in. docs/connections.md is its manual.
//
// Add each [Config] to a [Set], tell the [Connection] where its secret goes, name
// it in [dyntools.Uses], and give [Set.Toolset] to the runtime ahead of the
// toolsets that use it.
package connections

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// The types of connection.
const (
	APIKey = "api_key"
	OAuth  = "oauth"
)

// The stores of what is entered.
const (
	Keyring = "keyring"
	File    = "file"
)

// Config describes a connection.
type Config struct {
	Name string
	// Type is [APIKey] or [OAuth].
	Type string
	// Description is for the person who signs in, and for the model.
	Description string
	// Env is the variable in which a command gets the secret.
	Env string
	// Header carries the secret over HTTP, after Prefix. The default is
	// Authorization. A nil Prefix is "Bearer " for that header, and none for others.
	Header string
	Prefix *string
	// AllowHTTP lets secrets go over plain HTTP to other machines.
	AllowHTTP bool
	// Approval has a person confirm a credential that came through a link, since
	// the model can open that link too. It is on unless it points to false.
	Approval *bool
	// ConfigureTool is named to the model in each failure. It must exist.
	ConfigureTool string
	// Store is [Keyring], the default, or [File].
	Store string

	// FromEnv or FromCommand gives the key while none has been entered. The
	// command runs in Dir, with no shell.
	FromEnv     string
	FromCommand []string
	Dir         string
	// HelpURL is where a person gets a key.
	HelpURL string

	// The authorization server is that at AuthorizationURL and TokenURL, else the
	// one that Issuer describes, else the one that the resource names.
	Issuer, AuthorizationURL, TokenURL string
	// Without a ClientID, a client is registered at sign-in.
	ClientID, ClientSecretEnv string
	// ClientAuth says how the client's secret is sent: "basic" or "post".
	ClientAuth string
	Scopes     []string
	// Resource is the resource parameter; "" sends none. If it is nil, it is the
	// server given to [Connection.BindResource].
	Resource *string
	// AuthorizationParams are added to the sign-in link.
	AuthorizationParams map[string]string
}

// rule is a way in which a config may be wrong.
type rule struct {
	broken     bool
	key, cause string
}

func (c Config) check() error {
	rules := c.commonRules()
	if c.Type == OAuth {
		rules = append(rules, c.oauthRules()...)
	} else {
		rules = append(rules, c.keyRules()...)
	}
	for _, r := range rules {
		if r.broken {
			return &dyntools.ConfigError{Key: r.key, Err: errors.New(r.cause)}
		}
	}
	return nil
}

func (c Config) commonRules() []rule {
	return []rule{
		{!matches(`[\w-]{1,64}`, c.Name), "", "a connection's name is 1 to 64 letters, digits, _ and -"},
		{c.Type != APIKey && c.Type != OAuth, "type", `it must be "api_key" or "oauth"`},
		{!slices.Contains([]string{"", Keyring, File}, c.Store), "secret_store", `it must be "keyring" or "file"`},
		variableRule("env", c.Env),
		{slices.Contains([]string{"PATH", "HOME", "TOOLSIDECAR", "TOOLSIDECAR_CHANNEL"}, c.Env), "env", "commands need that variable for something else"},
		{!matches(`[\w-]*`, c.Header), "header", `it must be a header's name alone, such as "X-Api-Key"; what precedes the secret goes in prefix`},
		{c.Prefix != nil && !matches(`[ -~]*`, *c.Prefix), "prefix", "a header holds printable ASCII only"},
	}
}

func (c Config) keyRules() []rule {
	const foreign = `this key is for connections of type "oauth"`
	return []rule{
		{c.Issuer != "", "issuer", foreign},
		{c.AuthorizationURL != "", "authorization_url", foreign},
		{c.TokenURL != "", "token_url", foreign},
		{c.ClientID != "", "client_id", foreign},
		{c.ClientSecretEnv != "", "client_secret_env", foreign},
		{c.ClientAuth != "", "client_auth", foreign},
		{c.Scopes != nil, "scopes", foreign},
		{c.Resource != nil, "resource", foreign},
		{c.AuthorizationParams != nil, "authorization_params", foreign},
		variableRule("from_env", c.FromEnv),
		{c.FromEnv != "" && c.FromCommand != nil, "from_command", "a key comes from from_env or from_command, not both"},
		{c.FromCommand != nil && (len(c.FromCommand) == 0 || c.FromCommand[0] == ""), "from_command", "it needs a program"},
		addressRule("help_url", c.HelpURL, true),
	}
}

func (c Config) oauthRules() []rule {
	const foreign = `this key is for connections of type "api_key"`
	rules := []rule{
		{c.FromEnv != "", "from_env", foreign},
		{c.FromCommand != nil, "from_command", foreign},
		{c.HelpURL != "", "help_url", foreign},
		addressRule("issuer", c.Issuer, c.AllowHTTP && c.TokenURL != ""),
		addressRule("authorization_url", c.AuthorizationURL, c.AllowHTTP),
		addressRule("token_url", c.TokenURL, c.AllowHTTP),
		{c.AuthorizationURL != "" && c.TokenURL == "", "authorization_url", "it needs token_url too"},
		{c.TokenURL != "" && c.AuthorizationURL == "", "token_url", "it needs authorization_url too"},
		{c.TokenURL != "" && c.ClientID == "", "token_url", "it needs client_id too"},
		variableRule("client_secret_env", c.ClientSecretEnv),
		{c.ClientSecretEnv != "" && c.ClientID == "", "client_secret_env", "it needs client_id too"},
		{c.ClientSecretEnv != "" && c.Issuer == "" && c.TokenURL == "", "client_secret_env", "it needs issuer or token_url too, so that no other server can ask for the secret"},
		{!slices.Contains([]string{"", "basic", "post"}, c.ClientAuth), "client_auth", `it must be "basic" or "post"`},
		{slices.ContainsFunc(c.Scopes, func(s string) bool { return !matches(`[!#-\[\]-~]+`, s) }), "scopes", `each scope is an entry of its own, with no space, as in ["read", "write"]`},
	}
	own := strings.Fields("response_type response_mode client_id client_secret redirect_uri scope state code_challenge code_challenge_method resource")
	for _, name := range slices.Sorted(maps.Keys(c.AuthorizationParams)) {
		rules = append(rules, rule{slices.Contains(own, name), "authorization_params", fmt.Sprintf("%s cannot be set here", name)})
	}
	return rules
}

func variableRule(key, name string) rule {
	return rule{!matches(`([A-Za-z_]\w*)?`, name), key, "it must be a variable's name alone, with no $ and no value"}
}

func addressRule(key, address string, allowHTTP bool) rule {
	if address == "" {
		return rule{}
	}
	target, err := url.Parse(address)
	if err != nil || target.Hostname() == "" || target.User != nil || target.Scheme != "https" && target.Scheme != "http" {
		return rule{true, key, "it must be an https:// address, with no user or password"}
	}
	return rule{!allowHTTP && exposed(target), key, "plain HTTP is for this machine only; use https://, or set allow_http = true and name both authorization_url and token_url"}
}

func matches(pattern, text string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text)
}
