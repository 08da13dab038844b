package mcptools

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// Config defines a server. It needs a Name, and either Command or URL.
type Config struct {
	// Name begins the name of each tool: NAME_tool.
	Name string
	// Description is put before each tool's own.
	Description string

	// Command is a program that speaks MCP on stdin and stdout, and its words. In them, in
	// Cwd and in the values of Env, "{thread}" stands for the thread's folder.
	Command []string
	// Dir is the folder to which Cwd and a program's path are relative.
	Dir string
	// Cwd is the program's working folder. The default is a private one.
	Cwd string
	// Env and PassEnv add to the few variables that every command gets.
	Env     map[string]string
	PassEnv []string

	// URL is a Streamable HTTP or HTTP+SSE endpoint, and Headers go with each request to it.
	URL     string
	Headers map[string]string

	// Connection may be nil. A program gets its variable, and requests to URL go
	// through its transport.
	Connection dyntools.Connection

	// Scope says who shares a session, which is a program's run or an HTTP session. The
	// default is [ScopeThread].
	Scope Scope
	// IdleTimeout ends a thread's session that has had no call. The default is 30 minutes.
	IdleTimeout time.Duration
	// MaxSessions bounds the sessions. The default is 32.
	MaxSessions int
	// Roots offers the server the thread's folder as its root.
	Roots bool

	// Include and Exclude are patterns, as for [path.Match], of the server's own
	// names or else of those served. An empty Include takes all, and Exclude wins.
	Include, Exclude []string
	// Defaults hold for each tool that has no entry in Tools.
	Defaults Settings
	// Shared hold for every tool, as with [dyntools.Share], before its own settings. They are for
	// options that name arguments, such as rules.
	Shared []dyntools.Option
	// Tools are keyed by the server's own names, or by those served.
	Tools map[string]Settings

	// StartTimeout is how long a list or a call waits for the server to start.
	// The default is 10 s.
	StartTimeout time.Duration
	// MessageLimit bounds one message from the server. The default is 64 MiB.
	MessageLimit int
	// Cache is the file in which the tools last seen are kept. It may be empty.
	Cache string
	// Secrets are masked in what the server says, before that is cut or cached.
	Secrets *dyntools.Secrets
	// Warn may be nil. It hears once of each failed start, tool that is left out,
	// setting that names no tool, and cancellation that does not reach the server.
	Warn func(*Warning)
	// CheckStart may be nil. It is asked just before each start of the program, with the folder
	// to give to [Config.CommandIn]. After an error the program does not start.
	CheckStart func(folder string) error

	// Pool may be nil. With it the toolset goes on with the server of another.
	Pool *Pool
	// Revision stands for what the server depends on beyond this config, such as its
	// Connection's settings. Toolsets share a server only if it is the same.
	Revision string
}

// Scope says who shares a session with a server.
type Scope string

const (
	// ScopeThread gives each thread a session of its own.
	ScopeThread Scope = "thread"
	// ScopeProcess has all threads share one. If the server is given the thread's folder,
	// there is one for each folder.
	ScopeProcess Scope = "process"
)

// Settings are those of one of a server's tools.
type Settings struct {
	// Description replaces the server's, unless it is empty.
	Description string
	// Asks declares the tool as one that waits on a person. Any tool may ask.
	Asks bool
	// TrustReadOnlyHint makes the tool read-only if the server says that it is.
	TrustReadOnlyHint bool
	// Typed declares the server's output schema, if that is a closed object. It is
	// for tools that programs call: they get the structured result, where a model
	// gets the content. A tool that is given an output schema needs it too.
	Typed bool
	// Guards says that the entry adds an approval, a rule or a guardrail. If it then names
	// no tool, all of the server's tools need approval.
	Guards  bool
	Options []dyntools.Option
}

// Warning is what is found wrong once the server has been started. The key of an
// entry of Tools has "tools." before it.
type Warning struct {
	dyntools.ConfigError
	// Down says that the server gave no list, and Unguarded that an entry with
	// [Settings.Guards] names no tool, or that a rule or the like does not suit its tool.
	Down, Unguarded bool
}

// Check returns a [*dyntools.ConfigError] if the definition is faulty. It starts nothing.
func (c Config) Check() error {
	for _, check := range []struct {
		key string
		err error
	}{
		{"name", checkPrefix(c.Name)},
		{"command", c.checkCommand()},
		{"url", c.checkURL()},
		{"cwd", onlyFor("command", c.Command != nil, c.Cwd != "")},
		{"env", cmp.Or(onlyFor("command", c.Command != nil, c.Env != nil), launch.CheckValues(c.Env))},
		{"pass_env", cmp.Or(onlyFor("command", c.Command != nil, c.PassEnv != nil), launch.CheckNames(c.PassEnv))},
		{"headers", cmp.Or(onlyFor("url", c.URL != "", c.Headers != nil), checkHeaders(c.Headers))},
		{"include", checkPatterns(c.Include)},
		{"exclude", checkPatterns(c.Exclude)},
		{"scope", c.Scope.check()},
		{"start_timeout", checkNotNegative(c.StartTimeout)},
		{"idle_timeout", checkNotNegative(c.IdleTimeout)},
		{"max_sessions", checkNotNegative(c.MaxSessions)},
	} {
		if check.err != nil {
			return &dyntools.ConfigError{Key: check.key, Err: check.err}
		}
	}
	return nil
}

func (s Scope) check() error {
	if s != "" && s != ScopeThread && s != ScopeProcess {
		return fmt.Errorf("it must be %q or %q", ScopeThread, ScopeProcess)
	}
	return nil
}

func checkNotNegative[T int | time.Duration](value T) error {
	if value < 0 {
		return errors.New("it must not be negative")
	}
	return nil
}

func (c Config) checkCommand() error {
	switch {
	case c.Command == nil && c.URL == "":
		return errors.New("an MCP server needs a command or a url")
	case c.Command == nil:
		return nil
	case len(c.Command) == 0 || c.Command[0] == "":
		return errors.New("it names no program")
	case strings.ContainsRune(strings.Join(c.Command, ""), 0):
		return errors.New("it holds a NUL character")
	case hasMarkInScript(c.Command):
		return errors.New(threadMark + " cannot stand inside a script, where a folder's name could be run; " +
			`pass it as a word of its own or in env, or set cwd = "` + threadMark + `"`)
	}
	return nil
}

// checkURL does not quote the URL, which may hold a secret.
func (c Config) checkURL() error {
	switch {
	case c.URL == "":
		return nil
	case c.Command != nil:
		return errors.New("an MCP server has a command or a url, not both")
	case !isWebAddress(c.URL):
		return errors.New("it must be an http or https URL, such as https://example.com/mcp")
	}
	return nil
}

func isWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != ""
}

// onlyFor refuses a key that is set for a server of the other kind.
func onlyFor(kind string, isKind, set bool) error {
	if set && !isKind {
		return fmt.Errorf("it is for a server with a %s", kind)
	}
	return nil
}

func checkHeaders(headers map[string]string) error {
	reserved := []string{"accept", "content-type", "content-length", "host", "last-event-id"}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		lower := strings.ToLower(name)
		switch {
		case !isHeaderName(name):
			return errors.New("a header's name has no spaces or colons; write it as Name = \"value\"")
		case strings.ContainsFunc(headers[name], unicode.IsControl):
			return fmt.Errorf("the value of %s holds a line break or another control character", name)
		case strings.HasPrefix(lower, "mcp-") || slices.Contains(reserved, lower):
			return fmt.Errorf("%s is set by the protocol", name)
		case strings.HasSuffix(lower, "idempotency-key"): // net/http also resends a POST that has one.
			return fmt.Errorf("%s would mark every call as a repeat of the first", name)
		}
	}
	return nil
}

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q is not a pattern: a [ is not closed, or a \\ ends it", pattern)
		}
	}
	return nil
}

func (c Config) withDefaults() (Config, error) {
	c.StartTimeout = cmp.Or(c.StartTimeout, 10*time.Second)
	c.Scope = cmp.Or(c.Scope, ScopeThread)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 30*time.Minute)
	c.MaxSessions = cmp.Or(c.MaxSessions, 32)
	c.MessageLimit = cmp.Or(c.MessageLimit, 64<<20)
	c.Secrets = cmp.Or(c.Secrets, new(dyntools.Secrets))
	if c.Warn == nil {
		c.Warn = func(*Warning) {}
	}
	if c.CheckStart == nil {
		c.CheckStart = func(string) error { return nil }
	}
	c.Pool = cmp.Or(c.Pool, new(Pool))
	var err error
	c.Dir, err = filepath.Abs(c.Dir)
	return c, err
}

// identity identifies the server in the fingerprint of an approval. It is a hash,
// because its parts may hold secrets.
func (c Config) identity() string {
	parts := struct {
		Name, Dir, Cwd, URL, Connection string
		Command, PassEnv                []string
		Env, Headers                    map[string]string
		Roots                           bool `json:",omitzero"`
	}{
		Name:    c.Name,
		Dir:     c.Dir,
		Cwd:     c.Cwd,
		Roots:   c.Roots,
		URL:     c.URL,
		Command: c.Command,
		PassEnv: slices.Sorted(slices.Values(c.PassEnv)),
		Env:     c.Env,
		Headers: c.Headers,
	}
	if c.Connection != nil {
		parts.Connection = c.Connection.Name()
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(encode(parts)))
}

// source is a hash of where the server is. A cache with another source was written for
// another server, and is ignored.
func (c Config) source() string {
	folder := c.Dir
	if c.Cwd != "" {
		folder = launch.Within(c.Dir, c.Cwd)
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(encode(append([]string{c.URL, folder}, c.Command...))))
}
