package hostconfig

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
)

// maxServers bounds the servers of one file.
const maxServers = 1000

// ErrNoServers says that a host's file is well formed, but has nothing to import.
var ErrNoServers = errors.New("it lists no MCP servers under mcp_servers, mcpServers, servers or mcp.servers")

// Result is what a host's file becomes.
type Result struct {
	// Host is the name of the program whose file it was taken for.
	Host    string
	Servers []*Server
	// Notes say what could not be carried over, and what the person must do about it.
	Notes []string
	// Malformed says that a server was left out for a fault in the file.
	Malformed bool
}

// TOML returns the servers' tables.
func (r *Result) TOML() string {
	var tables []string
	for _, server := range r.Servers {
		tables = append(tables, server.toml())
	}
	return strings.Join(tables, "\n")
}

// file is what all servers of a host's file share.
type file struct {
	source   Source
	host     host
	inputs   map[string]input
	detector *detector
	// references matches ${...}, with at most one level of them inside.
	references *regexp.Regexp
}

// Convert turns the servers of a host's file into tables that can be appended to a config
// with the content existing, which may be empty.
func Convert(source Source, existing []byte) (*Result, error) {
	root, err := source.parse()
	if err != nil {
		return nil, err
	}
	servers := source.servers(root)
	if len(servers) == 0 {
		return nil, ErrNoServers
	} else if len(servers) > maxServers {
		return nil, fmt.Errorf("it lists more than %d servers", maxServers)
	}
	f := &file{
		source:     source,
		host:       source.host(root, source.isTOML()),
		inputs:     readInputs(root),
		detector:   newDetector(),
		references: regexp.MustCompile(`\$\{(?:[^{}]|\$\{[^{}]*\})*\}`),
	}
	f.findSecrets(servers)
	names := newNames(existing, servers)
	result := &Result{Host: f.host.title}
	for _, server := range servers {
		result.add(f, server, names)
	}
	if vsCodeSection(root).has("sandbox") {
		result.Notes = append(result.Notes, "sandbox is not carried over; the servers run with all of your rights")
	}
	return result, nil
}

// findSecrets converts every server once, only to learn the file's secrets. A secret is then
// recognized also where it stands under a harmless name.
func (f *file) findSecrets(servers []listed) {
	var secrets []string
	for _, server := range servers {
		c := f.newConverter(server, "server", "server")
		_ = c.convert() // The second conversion reports it.
		secrets = append(secrets, c.secrets...)
	}
	f.detector.known = secrets
}

func (r *Result) add(f *file, server listed, names *names) {
	name, isNew := names.forServer(server.name)
	if !isNew {
		r.notef(server, "left out: the config has a server named %s already", name)
		return
	}
	c := f.newConverter(server, name, names.forConnection(name))
	if err := c.convert(); err != nil {
		_, malformed := errors.AsType[malformedError](err)
		r.Malformed = r.Malformed || malformed
		r.notef(server, "left out: %v", err)
		return
	}
	if name != server.name {
		r.notef(server, "it is named %s, since its own name is not valid or not free", name)
	}
	for _, note := range c.notes {
		r.notef(server, "%s", note)
	}
	r.Servers = append(r.Servers, c.server)
}

func (r *Result) notef(server listed, format string, args ...any) {
	r.Notes = append(r.Notes, server.name+": "+fmt.Sprintf(format, args...))
}

// converter makes one server's tables.
type converter struct {
	*file
	listed         listed
	server         *Server
	connectionName string
	notes          []string
	secrets        []string // those that were found in the server's table
	err            error    // the first reason to leave the server out
}

func (f *file) newConverter(server listed, name, connectionName string) *converter {
	converted := &Server{Name: name, HostName: server.name}
	return &converter{file: f, listed: server, server: converted, connectionName: connectionName}
}

func (c *converter) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

func (c *converter) fail(err error) { c.err = cmp.Or(c.err, err) }

// convert fills in the server. Its error says why that is left out.
func (c *converter) convert() error {
	e, err := readEntry(c.listed, c.host)
	if err != nil {
		return err
	}
	if e.command != "" {
		c.convertProgram(e)
	} else {
		c.convertEndpoint(e)
	}
	c.server.startTimeout = e.startTimeout
	c.server.timeout = cmp.Or(e.timeout, c.host.timeout)
	c.server.include = asPatterns(e.include)
	c.server.exclude = asPatterns(e.exclude)
	c.convertApprovals(e)
	for _, key := range e.unread {
		c.notef("%s is not carried over%s", key, adviceFor(key))
	}
	if c.err != nil {
		return c.err
	}
	return c.server.check()
}

// check loads the server's tables as a config. They hold no secret, so its fault may be shown.
func (s *Server) check() error {
	_, err := config.Parse("config.toml", []byte(s.toml()))
	if fault, ok := errors.AsType[*config.Error](err); ok {
		return fmt.Errorf("%s: %s", fault.Key, fault.Cause)
	}
	return err
}

// asPatterns returns patterns that match the names, and nothing else.
func asPatterns(names []string) []string {
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	var patterns []string
	for _, name := range names {
		patterns = append(patterns, escape.Replace(name))
	}
	return patterns
}

// convertApprovals carries Codex's approval modes over. Under "writes" and "auto" it goes by
// a tool's annotations, which a config cannot do. Where such a mode is set, every call asks.
func (c *converter) convertApprovals(e entry) {
	asks := func(key, mode string) bool {
		if mode != "" && mode != "approve" && mode != "prompt" {
			c.notef("%s has no exact counterpart, so read-only calls need approval too", key)
		}
		return mode != "" && mode != "approve"
	}
	c.server.approval = asks("default_tools_approval_mode", e.approvalMode)
	for _, tool := range e.toolModes {
		if own := asks("tools."+keyName(tool.name)+".approval_mode", tool.value); own != c.server.approval {
			c.server.exceptions = append(c.server.exceptions, tool.name)
		}
	}
	c.server.Unasked = !c.server.approval && e.approvalMode == ""
}

// adviceFor returns what follows the note about a key that has no counterpart.
func adviceFor(key string) string {
	switch key {
	case "envFile":
		return "; put the file's variables in env or pass_env, and its secret in a connection"
	case "headersHelper", "http_headers_helper":
		return "; a connection's from_command can run a program that prints a key"
	case "oauth.callbackPort", "oauth.callback_port", "oauth.callback_url":
		return "; a sign-in returns to http://127.0.0.1:PORT/callback, and redirect_port fixes the port"
	case "oauth.authServerMetadataUrl":
		return "; set the connection's issuer if the server does not name it"
	case "sandbox", "sandboxEnabled":
		return "; the server runs with all of your rights"
	}
	return ""
}
