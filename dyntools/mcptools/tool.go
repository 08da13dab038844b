package mcptools

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// remoteTool is one of a server's tools, or one that makes another request of it.
type remoteTool struct {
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

	// hints are all of its annotations. They are kept only so that digest covers them.
	hints json.RawMessage
	// verifiedIn is the number of the session whose list last confirmed the definition for an
	// approved call, or 0.
	verifiedIn atomic.Uint64

	// definition is all that the server lists. It is nil for a tool that the sidecar adds.
	definition definition
	method     string // of the request that a call makes
	relayed    bool   // it passes on an MCP host's own request
	served     bool

	server       *server
	preface      string // it comes before the description
	settings     Settings
	headerParams headerParams
}

// tool makes the runtime's tool, under the given name.
func (r *remoteTool) tool(name string) (*dyntools.Tool, error) {
	if r.Execution.TaskSupport == "required" {
		return nil, errors.New("it runs only as an MCP task, which the sidecar does not offer")
	}
	input, err := convertSchema(r.InputSchema, forArguments)
	if err == nil && r.server.URL != "" {
		r.headerParams, err = headerParamsOf(r.InputSchema)
	}
	if err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	description := r.settings.Description
	if description == "" {
		description = strings.TrimSpace(r.preface + "\n\n" + cmp.Or(r.Description, r.Title))
	}
	options := r.options()
	if r.settings.Typed && r.OutputSchema != nil {
		// The runtime refuses an output schema that is missing or open, or that the settings
		// replace. The tool is then served without one.
		typed := dyntools.NewTool(name, description, input, r.run, append(options, dyntools.OutputSchema(r.output()))...)
		if typed.Check() == nil {
			return typed, nil
		}
	}
	tool := dyntools.NewTool(name, description, input, r.run, options...)
	return tool, errors.Unwrap(tool.Check())
}

// output returns the schema of the tool's structured content, or nil if that cannot be used.
func (r *remoteTool) output() json.RawMessage {
	output, _ := convertSchema(r.OutputSchema, forResults)
	return output
}

func (r *remoteTool) options() []dyntools.Option {
	options := []dyntools.Option{
		dyntools.Type("mcp"),
		dyntools.SeldomAsks(),
		dyntools.ExactArguments(),
		dyntools.DeclaredSchema(declaredSchema(r.InputSchema)),
		dyntools.Fingerprint(r.fingerprint),
		dyntools.WorksIn(r.server.foldersOf),
		dyntools.Wrapped(protocol.MCPTool{
			Definition: r.definition,
			StandIn:    r.definition == nil,
			Roots:      r.server.Roots,
		}),
	}
	if r.OutputSchema != nil {
		options = append(options, dyntools.DeclaredOutput(r.output))
	}
	if r.settings.Asks {
		options = append(options, dyntools.Asks())
	}
	if r.method != methodCall || r.settings.TrustReadOnlyHint && kindOf(r.Annotations.ReadOnlyHint) == 't' {
		options = append(options, dyntools.ReadOnly())
	}
	if r.server.Connection != nil {
		options = append(options, dyntools.Uses(r.server.Connection))
	}
	return append(options, r.settings.Options...)
}

// isForApps reports whether the tool is meant only for an app's own interface, and not for a model.
func (r *remoteTool) isForApps() bool {
	ui := objectOf(objectOf(r.definition).get("_meta")).get("ui")
	visibility := objectOf(ui).get("visibility")
	return kindOf(visibility) == '[' && !slices.Contains(textsOf(visibility), "model")
}

// foldersOf returns where a call will work: where the program runs, and the thread's folder
// if the server is given that. A private folder is named only if it is all that the server has.
func (s *server) foldersOf(call *dyntools.Call) []string {
	var folders []string
	if s.Cwd != "" {
		folders = append(folders, filepath.Clean(s.place(call.Cwd).cwd))
	}
	if s.isGivenFolder() {
		return slices.Compact(append(folders, call.Cwd))
	}
	if s.Cwd != "" || s.Command == nil {
		return folders
	}
	in, err := s.instanceFor(call)
	if err != nil {
		return nil // The call reports it.
	}
	defer in.release()
	folder, err := in.privateFolder()
	if err != nil {
		return nil
	}
	return []string{folder}
}

// digest is a hash of the tool's definition that does not depend on order or spacing.
func (r *remoteTool) digest() [sha256.Size]byte {
	own := encode(struct {
		Tool  *remoteTool
		Hints json.RawMessage `json:",omitzero"`
	}{r, r.hints})
	if canonical, err := schema.Canonical(own); err == nil {
		own = canonical
	}
	return sha256.Sum256(own)
}

// fingerprint returns what an approval is bound to: the server's config, the tool's
// definition, and the content of the files that the command names by a path.
func (r *remoteTool) fingerprint(call *dyntools.Call) ([]byte, error) {
	sum := r.digest()
	basis := append([]byte(r.server.identity), sum[:]...)
	for _, file := range r.server.place(call.Cwd).files {
		content, err := launch.HashFile(file)
		if err != nil {
			return nil, fmt.Errorf("read what the server would run: %w", err)
		}
		basis = append(basis, byte(len(content)))
		basis = append(basis, content...)
	}
	return basis, nil
}
