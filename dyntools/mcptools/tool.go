package mcptools

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
)

// remote is one of a server's tools.
type remote struct {
	Name         string          `json:"name"`
	Title        string          `json:"title"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema"`
	Annotations  struct {
		ReadOnlyHint json.RawMessage `json:"readOnlyHint"`
	} `json:"annotations"`
	Execution struct {
		TaskSupport string `json:"taskSupport"`
	} `json:"execution,omitzero"`

	// hints are all of its annotations. They count only as part of its definition.
	hints json.RawMessage
	// checkedIn is the session whose list last confirmed the definition for an approved call.
	checkedIn atomic.Pointer[session]

	server   *server
	settings Settings
	mirrors  mirrors
}

// offerLocked makes tools of a listing, and notes in it the names that they got.
func (t *toolset) offerLocked(known *listing) []*dyntools.Tool {
	remotes := t.readRemotes(known.Tools, t.warnLocked)
	t.remotes = remotes
	owns := slices.Sorted(maps.Keys(remotes))
	known.Names = assignNames(t.Name, owns, known.Names)
	mention := func(fault Warning, text string) {
		if t.current { // an older list proves nothing
			t.reportLocked(fault, text)
		}
	}
	all := roster{t.Name, owns, known.Names}
	included, excluded := all.matching("include", t.Include, mention), all.matching("exclude", t.Exclude, mention)
	settings, unguarded := all.assign(t.Tools, mention)
	tools := []*dyntools.Tool{}
	for _, own := range owns {
		if len(t.Include) > 0 && !included[own] || excluded[own] {
			continue
		}
		r := remotes[own]
		r.settings = t.Defaults
		if entry, ok := settings[own]; ok {
			r.settings = entry
		}
		r.settings.Options = append(slices.Clip(r.settings.Options), dyntools.Refresh(t.refresher(r)))
		if unguarded { // any of them may be the one that was meant
			r.settings.Options = append(slices.Clip(r.settings.Options), dyntools.Approval())
		}
		if tool, err := r.tool(known.Names[own]); err != nil {
			t.warnLocked(fmt.Sprintf("the MCP tool %.200q is left out: %v", own, err))
		} else {
			tools = append(tools, tool)
		}
	}
	if t.Connection != nil && known.Opener {
		tools = append(tools, t.opener())
	}
	return tools
}

func (s *server) readRemotes(definitions []definition, warn func(string)) map[string]*remote {
	remotes, first := map[string]*remote{}, map[string]definition{}
	for _, d := range definitions {
		r := &remote{server: s, hints: objectOf(d).get("annotations")}
		switch err := decode(d, r); {
		case err != nil:
			warn(fmt.Sprintf("the MCP tool %.200q is left out: its definition is malformed: %v", r.Name, err))
		case r.Name == "":
			warn("an MCP tool is left out: it has no name")
		case first[r.Name] == nil:
			remotes[r.Name], first[r.Name] = r, d
		case !bytes.Equal(first[r.Name], d):
			warn(fmt.Sprintf("the MCP tool %.200q is left out: the server defines it in two ways", r.Name))
			delete(remotes, r.Name)
		}
	}
	return remotes
}

func (r *remote) tool(name string) (*dyntools.Tool, error) {
	if r.Execution.TaskSupport == "required" {
		return nil, errors.New("it runs only as an MCP task, which the sidecar does not offer")
	}
	input, err := mendSchema(r.InputSchema, forArguments)
	if err == nil && r.server.URL != "" {
		r.mirrors, err = mirrorsOf(r.InputSchema)
	}
	if err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	description := cmp.Or(r.settings.Description, strings.TrimSpace(r.server.Description+"\n\n"+cmp.Or(r.Description, r.Title)))
	options := r.options()
	if r.settings.Typed && r.OutputSchema != nil {
		// The runtime refuses a schema that is missing or open, or that the settings replace.
		output, _ := mendSchema(r.OutputSchema, forResults)
		if tool := dyntools.NewTool(name, description, input, r.run, append(options, dyntools.OutputSchema(output))...); tool.Check() == nil {
			return tool, nil
		}
	}
	tool := dyntools.NewTool(name, description, input, r.run, options...)
	return tool, errors.Unwrap(tool.Check())
}

func (r *remote) options() []dyntools.Option {
	options := []dyntools.Option{
		dyntools.Type("mcp"), dyntools.SeldomAsks(), dyntools.ExactArguments(), dyntools.Fingerprint(r.fingerprint),
	}
	if r.settings.Asks {
		options = append(options, dyntools.Asks())
	}
	if r.settings.TrustReadOnlyHint && kindOf(r.Annotations.ReadOnlyHint) == 't' {
		options = append(options, dyntools.ReadOnly())
	}
	if r.server.Connection != nil {
		options = append(options, dyntools.Uses(r.server.Connection))
	}
	return append(options, r.settings.Options...)
}

// digest sums up the tool's definition, however the server orders and spaces it.
func (r *remote) digest() [sha256.Size]byte {
	own := encode(struct {
		Tool  *remote
		Hints json.RawMessage `json:",omitzero"`
	}{r, r.hints})
	if canonical, err := schema.Canonical(own); err == nil {
		own = canonical
	}
	return sha256.Sum256(own)
}

// fingerprint covers the server's definition, the tool's, and the files that the
// command names by a path of their own.
func (r *remote) fingerprint(*dyntools.Call) ([]byte, error) {
	sum := r.digest()
	basis := append([]byte(r.server.identity), sum[:]...)
	for i, word := range r.server.Command {
		file := launch.Within(r.server.Cwd, word)
		if i == 0 && launch.IsPath(word) {
			file = launch.Within(r.server.Dir, word)
		} else if !strings.HasPrefix(word, "./") && !strings.HasPrefix(word, "../") {
			continue
		}
		content, err := launch.HashFile(file)
		if err != nil {
			return nil, fmt.Errorf("read what the server would run: %w", err)
		}
		basis = append(append(basis, byte(len(content))), content...)
	}
	return basis, nil
}

// opener returns a tool under the bare name of a server that lists nothing before a
// sign-in. Its failure starts one, and its call has a credential confirmed.
func (t *toolset) opener() *dyntools.Tool {
	description := fmt.Sprintf("Connect to the MCP server %s, and name its tools. Call this if they are missing.", t.Name)
	return dyntools.NewTool(t.Name, description, json.RawMessage(`{"type":"object","properties":{},"additionalProperties":false}`),
		func(ctx context.Context, _ *dyntools.Call) (dyntools.Result, error) {
			if _, err := t.refresh(ctx); err != nil {
				return dyntools.Result{}, t.unavailable(err)
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			var names []string
			for _, tool := range t.tools[:len(t.tools)-1] { // this one is the last
				names = append(names, tool.Name())
			}
			return dyntools.Text("Connected. A thread that starts from now on has these tools: " + strings.Join(names, ", ")), nil
		}, dyntools.Type("mcp"), dyntools.ReadOnly(), dyntools.Uses(t.Connection))
}
