package hostconfig

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Server is a [tools.NAME] table.
type Server struct {
	Name string
	// HostName is its name in the host's file.
	HostName string
	// Connection may be nil.
	Connection *Connection
	// Unasked says that the file has no approval mode for the server. Its host then asks
	// by its own rules, and toolsidecar does not ask.
	Unasked bool

	command []string
	cwd     string
	env     []pair
	passEnv []string
	url     string
	headers []pair
	roots   bool

	startTimeout, timeout time.Duration
	include, exclude      []string
	approval              bool
	exceptions            []string // the tools whose approval is the opposite of the server's
}

// Connection is a [connections.NAME] table.
type Connection struct {
	Name  string
	OAuth bool
	// FromEnv is the sidecar's variable that holds the key, or "".
	FromEnv string
	// Secret is the key, if the host's file has it. It must never be shown.
	Secret string
	// Holds tells a person which value the key is, as in "the variable API_KEY".
	Holds string

	env, header string
	prefix      *string
	allowHTTP   bool

	clientID, resource string
	scopes             []string
}

func (s *Server) toml() string {
	var w tomlWriter
	fmt.Fprintf(&w, "[tools.%s]\n", s.Name)
	w.text("type", "mcp")
	w.list("command", s.command)
	w.text("url", s.url)
	w.text("cwd", s.cwd)
	w.flag("roots", s.roots)
	w.pairs("env", s.env)
	w.list("pass_env", s.passEnv)
	w.pairs("headers", s.headers)
	if s.Connection != nil {
		w.text("connection", s.Connection.Name)
	}
	w.duration("start_timeout", s.startTimeout)
	w.duration("timeout", s.timeout)
	w.list("include", s.include)
	w.list("exclude", s.exclude)
	w.flag("approval", s.approval)
	for _, tool := range s.exceptions {
		w.set("tools."+quoteKey(tool)+".approval", strconv.FormatBool(!s.approval))
	}
	if s.Connection != nil {
		s.Connection.write(&w)
	}
	return w.String()
}

func (c *Connection) write(w *tomlWriter) {
	fmt.Fprintf(w, "\n[connections.%s]\n", c.Name)
	if c.OAuth {
		w.text("type", "oauth")
	} else {
		w.text("type", "api_key")
	}
	w.text("env", c.env)
	w.text("header", c.header)
	if c.prefix != nil {
		w.set("prefix", quote(*c.prefix))
	}
	w.text("from_env", c.FromEnv)
	w.text("client_id", c.clientID)
	w.list("scopes", c.scopes)
	w.text("resource", c.resource)
	w.flag("allow_http", c.allowHTTP)
}

// tomlWriter writes keys in the style of the manual's examples, and leaves out those with a
// zero value. The library's encoder would print format characters, such as a change of
// writing direction, as they are.
type tomlWriter struct{ strings.Builder }

func (w *tomlWriter) set(key, value string) { fmt.Fprintf(w, "%s = %s\n", key, value) }

func (w *tomlWriter) text(key, value string) {
	if value != "" {
		w.set(key, quote(value))
	}
}

func (w *tomlWriter) flag(key string, value bool) {
	if value {
		w.set(key, "true")
	}
}

func (w *tomlWriter) duration(key string, value time.Duration) {
	switch {
	case value == 0:
	case value%time.Minute == 0:
		w.text(key, fmt.Sprintf("%dm", value/time.Minute))
	default:
		w.text(key, strconv.FormatFloat(value.Seconds(), 'f', -1, 64)+"s")
	}
}

func (w *tomlWriter) list(key string, values []string) {
	var quoted []string
	for _, value := range values {
		quoted = append(quoted, quote(value))
	}
	if quoted != nil {
		w.set(key, "["+strings.Join(quoted, ", ")+"]")
	}
}

func (w *tomlWriter) pairs(key string, pairs []pair) {
	for _, p := range pairs {
		w.set(key+"."+quoteKey(p.name), quote(p.value))
	}
}

func quoteKey(key string) string {
	if bare := strings.ReplaceAll(key, "-", "_"); key != "" && bare == identifier(bare) {
		return key
	}
	return quote(key)
}

// quote returns a TOML string that is safe to show on a terminal.
func quote(text string) string {
	needsDoubleQuotes := func(r rune) bool { return r == '\'' || !unicode.IsPrint(r) }
	if strings.ContainsAny(text, `"\`) && !strings.ContainsFunc(text, needsDoubleQuotes) {
		return "'" + text + "'"
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case r == '\n':
			out.WriteString(`\n`)
		case unicode.IsPrint(r):
			out.WriteRune(r)
		case r > 0xFFFF:
			fmt.Fprintf(&out, `\U%08X`, r)
		default:
			fmt.Fprintf(&out, `\u%04X`, r)
		}
	}
	return `"` + out.String() + `"`
}
