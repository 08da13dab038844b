package mcptools

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
)

// remoteTool is one of a server's tools.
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
	// verifiedIn is the session whose list last confirmed the definition for an approved call.
	verifiedIn atomic.Pointer[session]

	server       *server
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
		description = strings.TrimSpace(r.server.Description + "\n\n" + cmp.Or(r.Description, r.Title))
	}
	options := r.options()
	if r.settings.Typed && r.OutputSchema != nil {
		// The runtime refuses an output schema that is missing or open, or that the settings
		// replace. The tool is then served without one.
		output, _ := convertSchema(r.OutputSchema, forResults)
		typed := dyntools.NewTool(name, description, input, r.run, append(options, dyntools.OutputSchema(output))...)
		if typed.Check() == nil {
			return typed, nil
		}
	}
	tool := dyntools.NewTool(name, description, input, r.run, options...)
	return tool, errors.Unwrap(tool.Check())
}

func (r *remoteTool) options() []dyntools.Option {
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
func (r *remoteTool) fingerprint(*dyntools.Call) ([]byte, error) {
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
		basis = append(basis, byte(len(content)))
		basis = append(basis, content...)
	}
	return basis, nil
}
