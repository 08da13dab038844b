package proxy

import (
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// clientTool is what the proxy reads of a client's declaration, in either form.
type clientTool struct {
	Type      string       `json:"type"`
	Name      string       `json:"name"`
	Namespace string       `json:"namespace"`
	Tools     []clientTool `json:"tools"`
}

// flatTool is a declaration in Codex's older form.
type flatTool struct {
	Namespace    string          `json:"namespace,omitempty"`
	Name         string          `json:"name"`
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	DeferLoading bool            `json:"deferLoading,omitzero"`
}

func ourNamespace(name string) bool {
	return name == protocol.Namespace || name == protocol.DeferredNamespace
}

// ownName reports whether a name is that of one of the sidecar's own tools.
func ownName(name string) bool {
	return name == protocol.ToolReadOutput || name == protocol.ToolJobStatus || name == protocol.ToolJobStop
}

// isFinder reports whether a name is that of one of the two tools which are declared both at the
// top level and in our namespace.
func isFinder(name string) bool {
	return name == protocol.ToolFindTools || name == protocol.ToolCallTool
}

// owns reports whether a call is ours, in a thread whose tools are known. They name find_tools and
// call_tool only if the top-level ones are ours. Those in the namespace are ours if that is.
func (t *thread) owns(params protocol.CallParams) bool {
	inNamespace := params.Namespace == protocol.Namespace && isFinder(params.Tool)
	return slices.Contains(t.tools, params.Tool) || inNamespace && slices.Contains(t.tools, protocol.ToolReadOutput)
}

// keptApartLocked reports whether a name is ours only in its namespace, so that the
// client may have a top-level tool of the same name.
func (s *session) keptApartLocked(name string) bool {
	return ownName(name) && namespaceOf(s.declaration.DynamicTools, name) != "" && !s.options.terminal
}

// loadTools gets the runtime's declaration. That waits for toolsets which are
// starting, so code that holds mu or handles an event uses the copy in the session.
func (s *session) loadTools(cwd string) protocol.Declaration {
	declaration := s.rt.DeclarationIn(cwd)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.declaration = declaration
	s.toolsLoaded.Store(true)
	for _, name := range mergeTools(nil, declaration.DynamicTools).kept {
		s.names[name] = true
	}
	return declaration
}

// clientNames are the names that a client's own tools and namespaces have.
type clientNames struct{ tools, namespaces map[string]bool }

func namesOf(declared []clientTool) clientNames {
	c := clientNames{map[string]bool{}, map[string]bool{}}
	for _, tool := range declared {
		if tool.Type != "namespace" {
			c.add(tool.Namespace, tool.Name)
		}
		for _, member := range tool.Tools {
			c.add(tool.Name, member.Name)
		}
	}
	return c
}

func (c clientNames) add(namespace, name string) {
	c.tools[protocol.ScriptName(namespace, name)] = true
	c.namespaces[namespace] = true
	if ourNamespace(namespace) {
		c.tools[protocol.ScriptName("", name)] = true
	}
}

// clash reports whether a tool of ours must be left out. Its namespace does not keep
// it apart, since a thread's record has only names, and a call may give no namespace.
// The sidecar's own tools are the exception: their calls must give it.
func (c clientNames) clash(namespace, name string) bool {
	keptApart := namespace != "" && ownName(name)
	sameName := c.tools[protocol.ScriptName("", name)] && !keptApart || c.tools[protocol.ScriptName(namespace, name)]
	return sameName || namespace != "" && c.namespaces[namespace]
}

// merged is a client's declarations with ours.
type merged struct {
	tools     []jsontext.Value
	kept      []string        // the names of ours that are among them; never nil
	lost      []string        // the names of ours that were left out
	namespace map[string]bool // those that we declare
	topLevel  map[string]bool // the names of all our top-level tools
}

// canFind reports whether the thread gets our find_tools, in one place or the other.
func (m merged) canFind() bool {
	return m.namespace[protocol.Namespace] || slices.Contains(m.kept, protocol.ToolFindTools)
}

// mergeTools adds our tools after the client's, in the form that the client
// uses, since Codex refuses a mix. It adds none to a list that Codex will
// refuse anyway.
func mergeTools(theirs jsontext.Value, ours []protocol.DynamicTool) merged {
	m := merged{kept: []string{}, namespace: map[string]bool{}, topLevel: map[string]bool{}}
	declared, err := wire.Decode[[]clientTool](theirs)
	if err != nil {
		return m
	}
	m.tools, _ = wire.Decode[[]jsontext.Value](theirs) // It was just read as an array.
	taken := namesOf(declared)
	flat := len(declared) > 0 && declared[0].Type == ""
	for _, tool := range ours {
		m.topLevel[tool.Name] = m.topLevel[tool.Name] || tool.Type != "namespace"
	}
	for _, tool := range ours {
		var namespace string
		var members []protocol.DynamicTool
		if tool.Type == "namespace" {
			namespace = tool.Name
			members = m.keep(taken, namespace, tool.Tools)
			tool.Tools = members
		} else {
			members = m.keep(taken, "", []protocol.DynamicTool{tool})
		}
		if flat {
			for _, member := range members {
				older := flatTool{namespace, member.Name, member.Description, member.InputSchema, member.DeferLoading}
				m.tools = append(m.tools, wire.Encode(older))
			}
		} else if len(members) > 0 {
			m.tools = append(m.tools, wire.Encode(tool))
		}
	}
	return m
}

// keep returns those of our tools that do not clash with the client's, and notes which they are.
func (m *merged) keep(taken clientNames, namespace string, tools []protocol.DynamicTool) (kept []protocol.DynamicTool) {
	for _, tool := range tools {
		if namespace != "" && m.topLevel[tool.Name] { // It is a second copy, which goes with its namespace.
			if !taken.namespaces[namespace] {
				kept = append(kept, tool)
				m.namespace[namespace] = true
			}
			continue
		}
		if taken.clash(namespace, tool.Name) {
			m.lost = append(m.lost, tool.Name)
			continue
		}
		kept = append(kept, tool)
		m.kept = append(m.kept, tool.Name)
		m.namespace[namespace] = true
	}
	return kept
}

// namespaceOf returns the namespace in which a tool of ours is declared.
func namespaceOf(declared []protocol.DynamicTool, name string) string {
	for _, tool := range declared {
		if slices.ContainsFunc(tool.Tools, func(member protocol.DynamicTool) bool { return member.Name == name }) {
			return tool.Name
		}
	}
	return ""
}
