package config

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/command"
	"github.com/toolsidecar/toolsidecar/dyntools/connections"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// connectionSettings are the top level's keys for connections.
type connectionSettings struct {
	SecretStore  string                    `json:"secret_store,omitempty" jsonschema:"enum=keyring,enum=file"`
	RedirectPort count                     `json:"redirect_port,omitzero"`
	Connections  map[string]connectionKeys `json:"connections,omitempty"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (connectionSettings) GetFieldDocString(field string) string {
	return map[string]string{
		"SecretStore": "Where entered credentials are kept. Default: keyring.",
		"RedirectPort": "The port of the sign-in pages, for a server that wants an exact redirect address. " +
			"Default: any free one.",
		"Connections": "The sources of credentials, by name.",
	}[field]
}

// connectionKeys are the keys of a [connections.NAME] table.
type connectionKeys struct {
	Type          string  `json:"type" jsonschema:"enum=api_key,enum=oauth"`
	Description   string  `json:"description,omitempty"`
	Env           string  `json:"env,omitempty"`
	Header        string  `json:"header,omitempty"`
	Prefix        *string `json:"prefix,omitempty"`
	AllowHTTP     bool    `json:"allow_http,omitzero"`
	Approval      *bool   `json:"approval,omitempty"`
	ConfigureTool string  `json:"configure_integration_tool,omitempty"`
	ShareEnv      bool    `json:"share_env,omitzero"`
	SecretStore   string  `json:"secret_store,omitempty" jsonschema:"enum=keyring,enum=file"`

	FromEnv     string   `json:"from_env,omitempty"`
	FromCommand []string `json:"from_command,omitempty" jsonschema:"minItems=1"`
	HelpURL     string   `json:"help_url,omitempty"`

	Issuer              string            `json:"issuer,omitempty"`
	AuthorizationURL    string            `json:"authorization_url,omitempty"`
	TokenURL            string            `json:"token_url,omitempty"`
	ClientID            string            `json:"client_id,omitempty"`
	ClientSecretEnv     string            `json:"client_secret_env,omitempty"`
	ClientAuth          string            `json:"client_auth,omitempty" jsonschema:"enum=basic,enum=post"`
	Scopes              []string          `json:"scopes,omitempty"`
	Resource            *string           `json:"resource,omitempty"`
	AuthorizationParams map[string]string `json:"authorization_params,omitempty"`
}

// GetFieldDocString gives each key its description in the JSON Schema.
func (connectionKeys) GetFieldDocString(field string) string {
	return map[string]string{
		"Description": "What the credential is for, for the person and the model.",
		"Env":         "The variable in which a command gets the secret.",
		"Header":      "The header that carries the secret. Default: Authorization.",
		"Prefix": "What precedes the secret in the header. " +
			"Default: Bearer for Authorization, else nothing.",
		"AllowHTTP":     "Let secrets go over plain HTTP to other machines.",
		"Approval":      "A person confirms a credential that came through a link. Default: true.",
		"ConfigureTool": "A tool that helps to set the service up. Failures name it to the model.",
		"ShareEnv": "T" +
			"he Codex that proxy or codex starts inherits the variable of from_env or client_secret_env.",
		"SecretStore":      "Where this connection's credential is kept. Default: the top level's.",
		"FromEnv":          "api_key: the sidecar's variable that holds the key.",
		"FromCommand":      "api_key: a program that prints the key, run with no shell.",
		"HelpURL":          "api_key: where a person gets a key.",
		"Issuer":           "oauth: the authorization server. Default: the one that the MCP server names.",
		"AuthorizationURL": "oauth: the authorization endpoint, in place of discovery.",
		"TokenURL":         "oauth: the token endpoint, in place of discovery.",
		"ClientID":         "oauth: the client's id. Default: a client is registered at sign-in.",
		"ClientSecretEnv":  "oauth: the sidecar's variable that holds the client's secret.",
		"ClientAuth": "oauth: how the client's secret is sent. " +
			"Default: basic, unless the server lists only post.",
		"Scopes": "oauth: the scopes to ask for. Default: those that the MCP server names.",
		"Resource": "oauth: the resource parameter, or an empty string for none. " +
			"Default: the MCP server's address.",
		"AuthorizationParams": "oauth: further parameters of the sign-in link.",
	}[field]
}

// addConnections reads the connections. It must run before the tools are read, since they name them.
func (c *Config) addConnections(root *node) error {
	s := c.settings.connectionSettings
	switch {
	case !slices.Contains([]string{"", connections.Keyring, connections.File}, s.SecretStore):
		return root.member("secret_store").faultf(`it must be "keyring" or "file"`)
	case s.RedirectPort > 65535:
		return root.member("redirect_port").faultf("a port is at most 65535")
	case len(s.Connections) == 0:
		return nil
	}
	c.connections = connections.NewSet()
	var faults []error
	for _, table := range root.member("connections").all() {
		faults = append(faults, c.addConnection(table, s.Connections[table.key]))
	}
	c.connections.CheckCommand = func(name string) error { return c.checkUses("", c.usesOfConnection(name)...) }
	for _, name := range connections.ToolNames() {
		faults = append(faults, c.claimName(name, nil))
	}
	return errors.Join(faults...)
}

func (c *Config) addConnection(table *node, k connectionKeys) error {
	_, err := c.connections.Add(connections.Config{
		Name:                table.key,
		Type:                k.Type,
		Description:         k.Description,
		Env:                 k.Env,
		Header:              k.Header,
		Prefix:              k.Prefix,
		AllowHTTP:           k.AllowHTTP,
		Approval:            k.Approval,
		ConfigureTool:       k.ConfigureTool,
		Store:               cmp.Or(k.SecretStore, c.settings.SecretStore),
		FromEnv:             k.FromEnv,
		FromCommand:         k.FromCommand,
		Dir:                 table.dir(),
		HelpURL:             k.HelpURL,
		Issuer:              k.Issuer,
		AuthorizationURL:    k.AuthorizationURL,
		TokenURL:            k.TokenURL,
		ClientID:            k.ClientID,
		ClientSecretEnv:     k.ClientSecretEnv,
		ClientAuth:          k.ClientAuth,
		Scopes:              k.Scopes,
		Resource:            k.Resource,
		AuthorizationParams: k.AuthorizationParams,
	})
	if err == nil && k.FromCommand != nil {
		c.warnIf(func() error { return c.checkProgram(table.member("from_command"), k.FromCommand[0], "") })
		c.noteAsWritten(table, command.Config{Command: k.FromCommand})
	}
	if err == nil && k.ClientSecretEnv != "" && strings.TrimSpace(os.Getenv(k.ClientSecretEnv)) == "" {
		c.warnf(table.member("client_secret_env"), "this variable is not set, so a sign-in or a refresh would fail")
	}
	return connectionFault(table, err)
}

func connectionFault(table *node, err error) error {
	fault, ok := errors.AsType[*dyntools.ConfigError](err)
	switch {
	case !ok:
		return err
	case fault.Key != "" && table.member(fault.Key) == nil:
		return table.faultf("%v", fault)
	}
	return table.nearest(fault.Key).faultf("%s", fault.Err)
}

// readConnection applies the key "connection" of a tool's table.
func (c *Config) readConnection(t *tool, k *commonKeys) error {
	name := k.Connection
	at := t.table.member("connection")
	keys, known := c.settings.Connections[name]
	switch {
	case c.connections != nil && slices.Contains(connections.ToolNames(), t.name):
		return t.table.faultf("this name is taken by a tool that comes with connections")
	case at == nil:
		return nil
	case c.connections == nil:
		return c.noConnections(at)
	case !known:
		return at.faultf("there is no such connection; %s", suggest(name, c.connections.Names()))
	case keys.Env == "" && t.table.member("command") != nil:
		return at.faultf("a command gets the secret in a variable; name one with env in [connections.%s]", name)
	case k.Type == "prompt" || k.Type == "program":
		c.warnf(at, "a tool of type %q cannot use a credential, yet it fails while there is none", k.Type)
	}
	t.options = append(t.options, dyntools.Uses(c.connection(name)))
	return nil
}

func (c *Config) noConnections(at *node) error {
	if c.user != nil {
		return at.faultf("the user's config has no connection; add a [connections.NAME] table there")
	}
	return at.faultf("there is no connection; add a [connections.NAME] table")
}

// connectCommand gives a command its connection.
func (c *Config) connectCommand(t *tool, k *commandKeys, definition *command.Config) error {
	definition.RejectedExitCode = int(k.RejectedExitCode)
	definition.ScopeExitCode = int(k.ScopeExitCode)
	if k.Connection == "" {
		return nil
	}
	keys := c.settings.Connections[k.Connection]
	if at := t.table.member("env").member(keys.Env); at != nil {
		return at.faultf("the connection %s sets this variable", k.Connection)
	}
	if k.ScopeExitCode != 0 && keys.Type != connections.OAuth {
		return t.table.member("scope_exit_code").faultf(`it needs a connection of type "oauth"`)
	}
	definition.Connection = c.findConnection(k.Connection)
	return nil
}

// connection is findConnection for a field of interface type. If there is no such
// connection, the interface itself is nil.
func (c *Config) connection(name string) dyntools.Connection {
	if found := c.findConnection(name); found != nil {
		return found
	}
	return nil
}

func (c *Config) findConnection(name string) (found *connections.Connection) {
	if c.connections != nil {
		found, _ = c.connections.Find(name) // An unknown name is reported where its key is read.
	}
	return found
}

// bindOrigin records that the tool being added sends a connection's secret to target.
// For an MCP server, target is also the OAuth resource. bindOrigin does nothing if name
// is "". Its errors are reported by checkConnections, once all tools have been read.
// A project binds nothing, and must keep to the origins of the user's config.
func (c *Config) bindOrigin(name string, target *url.URL) {
	connection := c.findConnection(name)
	if connection == nil {
		return
	}
	user := c.toolTables[len(c.toolTables)-1]
	var bind func(*url.URL) error
	switch isServer := user.keys.Type == "mcp"; {
	case c.user != nil && isServer:
		bind = connection.CheckBoundResource
	case c.user != nil:
		bind = connection.CheckBound
	case isServer:
		bind = connection.BindResource
	default:
		bind = connection.Bind
	}
	if err := bind(target); err != nil {
		c.bindFaults = append(c.bindFaults, user.table.nearest("connection").faultf("%v", err))
	}
}

// checkConnections applies the rules that need all tools to be known.
func (c *Config) checkConnections(root *node) error {
	faults := c.bindFaults
	for _, table := range root.member("connections").all() {
		faults = append(faults, c.checkAuthorizationServer(table))
		if at := table.member("configure_integration_tool"); at != nil {
			faults = append(faults, c.checkConfigureTool(at, table.key))
		}
	}
	return errors.Join(faults...)
}

// checkAuthorizationServer checks that an OAuth sign-in can find its authorization server.
func (c *Config) checkAuthorizationServer(table *node) error {
	k := c.settings.Connections[table.key]
	namesIt := func(s server) bool {
		return s.URL != "" && s.Connection != nil && s.Connection.Name() == table.key
	}
	if k.Type != connections.OAuth || k.Issuer != "" || k.TokenURL != "" || slices.ContainsFunc(c.servers, namesIt) {
		return nil
	}
	return table.faultf("it needs issuer, or authorization_url and token_url; " +
		"only an MCP server with a url names its own")
}

// checkConfigureTool checks that the model can call the tool that
// configure_integration_tool names, since a failure will tell it to.
func (c *Config) checkConfigureTool(at *node, connection string) error {
	name := c.settings.Connections[connection].ConfigureTool
	if !slices.Contains(c.Names(), name) {
		return at.faultf("the config has no tool %q; %s", name, suggest(name, c.Names()))
	}
	for _, t := range c.toolTables {
		switch {
		case t.table.key != name:
		case t.keys.Type == "mcp":
			return at.faultf("%s is a server, not a tool", name)
		case t.keys.AllowedCallers != nil && !slices.Contains(t.keys.AllowedCallers, protocol.Direct):
			return at.faultf(`the model cannot call %s; add "direct" to its allowed_callers`, name)
		case t.keys.Connection == connection:
			return at.faultf("%s needs this connection itself, so it fails whenever it is named", name)
		}
	}
	return nil
}

// CodexEnv returns env without the variables from which connections and notifications read secrets,
// because Codex passes its environment on to the agent's shell. It keeps the variables
// that Codex itself may need to sign in.
func (c *Config) CodexEnv(env []string) []string {
	for _, k := range c.settings.Connections {
		name := cmp.Or(k.FromEnv, k.ClientSecretEnv)
		if name == "" || k.ShareEnv || name == "OPENAI_API_KEY" || strings.HasPrefix(name, "CODEX_") {
			continue
		}
		env = slices.DeleteFunc(env, func(variable string) bool {
			other, _, _ := strings.Cut(variable, "=")
			return strings.EqualFold(other, name) // Windows ignores the case of a variable's name.
		})
	}
	return c.withoutNotifySecrets(env)
}

// Connections returns the connections, or nil if there are none, and the options
// that put them beside a runtime's state.
func (c *Config) Connections(runtime dyntools.Options) (*connections.Set, connections.Options) {
	return c.connections, connections.Options{
		State:        runtime.State,
		Agent:        runtime.Agent,
		Secrets:      runtime.Secrets,
		Log:          runtime.Log,
		RedirectPort: int(c.settings.RedirectPort),
	}
}
