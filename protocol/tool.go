package protocol

import (
	"cmp"
	"encoding/json"
)

// The namespaces in which tools are declared. A call may name either, or none.
const (
	// Namespace holds the tools that may wait on a person. It is direct-only,
	// so that a code-mode turn waits for them.
	Namespace = "sidecar"
	// DeferredNamespace holds the other deferred tools, because Codex defers
	// only tools that have a namespace.
	DeferredNamespace = "sidecar_tools"
)

// DefaultWorkspace holds the threads that were given no other.
const DefaultWorkspace = "default"

// ToolList is the result of tools/list.
type ToolList struct {
	Tools []Tool `json:"tools"`
	Total int    `json:"total"`
}

// Tool describes a tool in tools/list.
type Tool struct {
	Name           string          `json:"name"`
	Type           string          `json:"type"`
	Description    string          `json:"description"`
	InputSchema    json.RawMessage `json:"inputSchema"`
	OutputSchema   json.RawMessage `json:"outputSchema,omitzero"`
	AllowedCallers []CallerType    `json:"allowedCallers"`
	ReadOnly       bool            `json:"readOnly"`
	SupportsInit   bool            `json:"supportsInit"`
	InitStatus     *InitState      `json:"initStatus" jsonschema:"nullable"`
	// MCP is nil unless the tool is a wrapped MCP server's. It is not on the wire.
	MCP *MCPTool `json:"-"`
	// Background says that a call may give a [JobHandle] in place of its outcome. It is not on the wire.
	Background bool `json:"-"`
	// Own says that it is one of the sidecar's own tools. It is not on the wire.
	Own bool `json:"-"`
	// Approval says that the tool has an approval, and Rules counts its rules. They are not on the wire.
	Approval bool `json:"-"`
	Rules    int  `json:"-"`
}

// The formats of a declaration.
const (
	FormatCodex     = "codex"
	FormatResponses = "responses"
)

// DeclareParams are the params of thread/declare.
type DeclareParams struct {
	ThreadID      string `json:"threadId,omitempty"`
	WorkspaceID   string `json:"workspaceId,omitempty"`
	Cwd           string `json:"cwd,omitempty"`
	AcceptChanges bool   `json:"acceptChanges,omitzero"`
	Format        string `json:"format,omitempty" jsonschema:"enum=codex,enum=responses"`
	// Tools, unless nil, narrows the declaration to the tools that it names. The
	// thread may then call no others, until it is declared again.
	Tools []string `json:"tools,omitzero"`
	// ServeUnlisted lets the thread call the tools that Tools leaves out. It is for
	// a Go host that decides for itself which calls to pass to the runtime, and when to
	// give the model a [ToolNotice]. Tools then names all that the thread was declared.
	ServeUnlisted bool `json:"-"`
	// NoLimit leaves no toolset to find_tools, however large it is. Nor does a list of Tools.
	NoLimit bool `json:"-"`
	// Secrets, unless nil, replace the thread's own credentials. They are held in
	// memory until the thread is closed.
	Secrets map[string]string `json:"secrets,omitzero"`
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p DeclareParams) Check() error {
	if p.Format != "" && p.Format != FormatCodex && p.Format != FormatResponses {
		return Errorf(InvalidInput, "format must be %q or %q, not %q", FormatCodex, FormatResponses, p.Format)
	}
	if len(p.Secrets) > 0 && p.ThreadID == "" {
		return Errorf(InvalidInput, "secrets belong to a thread, so they need a threadId")
	}
	return cmp.Or(checkOptionalID("threadId", p.ThreadID), checkOptionalID("workspaceId", p.WorkspaceID))
}

// Declaration is the result of thread/declare. DynamicTools and Config are the
// params of the same names of Codex's thread/start.
type Declaration struct {
	DynamicTools []DynamicTool `json:"dynamicTools"`
	Config       ThreadConfig  `json:"config"`
	// Instructions is a text for the model. It may be empty.
	Instructions string `json:"instructions"`
	// Notice tells the model of the tools that were added, changed or removed since the thread
	// was last declared.
	Notice string `json:"notice,omitempty"`
	// Warnings are for the person who runs the host.
	Warnings []string `json:"warnings,omitempty"`
	// Versions are those of the tools that a thread with this declaration begins with, whether
	// they are declared or left to find_tools. Only a declaration that is for no thread yet has
	// them, and they are not on the wire.
	Versions ToolVersions `json:"-"`
}

// DynamicTool is a function, or a namespace of functions, as Codex takes it.
type DynamicTool struct {
	Type         string          `json:"type" jsonschema:"enum=function,enum=namespace"`
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema,omitzero"`
	OutputSchema json.RawMessage `json:"outputSchema,omitzero"`
	DeferLoading bool            `json:"deferLoading,omitzero"`
	Tools        []DynamicTool   `json:"tools,omitempty"`
}

// ThreadConfig holds the Codex settings that the declared tools need. Codex
// does not store them: pass them again on thread/resume and thread/fork.
type ThreadConfig struct {
	DirectOnly []string `json:"features.code_mode.direct_only_tool_namespaces,omitempty"`
}
