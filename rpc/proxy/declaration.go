package proxy

import (
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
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

// learnTools gets the runtime's declaration. That waits for toolsets which are
// starting, so what runs under mu or on the runtime's events uses the copy.
func (s *session) learnTools() protocol.Declaration {
	declaration := s.rt.Declaration()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.declaration = declaration
	s.learnt.Store(true)
	for _, name := range mergeTools(nil, declaration.DynamicTools).kept {
		s.names[name] = true
	}
	return declaration
}

// claims are the names that a client has taken.
type claims struct{ tools, namespaces map[string]bool }

func claimsOf(declared []clientTool) claims {
	c := claims{map[string]bool{}, map[string]bool{}}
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

func (c claims) add(namespace, name string) {
	c.tools[protocol.ScriptName(namespace, name)] = true
	c.namespaces[namespace] = true
	if ourNamespace(namespace) {
		c.tools[protocol.ScriptName("", name)] = true
	}
}

// beat reports whether a tool of ours must give way. Its namespace does not
// save it: a thread's record has names only, and a call may name none.
func (c claims) beat(namespace, name string) bool {
	return c.tools[protocol.ScriptName("", name)] || c.tools[protocol.ScriptName(namespace, name)] || namespace != "" && c.namespaces[namespace]
}

// merged is a client's declarations with ours.
type merged struct {
	tools     []jsontext.Value
	kept      []string // never nil
	lost      []string
	namespace map[string]bool // those that we declare
}

// mergeTools adds our tools after the client's, in the form that the client
// uses, since Codex refuses a mix. It adds none to a list that Codex will
// refuse anyway.
func mergeTools(theirs jsontext.Value, ours []protocol.DynamicTool) merged {
	m := merged{kept: []string{}, namespace: map[string]bool{}}
	var declared []clientTool
	if !absent(theirs) {
		var err error
		if declared, err = lenient.Decode[[]clientTool](theirs); err != nil {
			return m
		}
		m.tools, _ = lenient.Decode[[]jsontext.Value](theirs) // it is an array
	}
	taken, flat := claimsOf(declared), len(declared) > 0 && declared[0].Type == ""
	for _, tool := range ours {
		namespace, members := "", []protocol.DynamicTool{tool}
		if tool.Type == "namespace" {
			namespace, members = tool.Name, slices.Clone(tool.Tools)
		}
		members = slices.DeleteFunc(members, func(member protocol.DynamicTool) bool { return m.yield(taken, namespace, member.Name) })
		switch {
		case len(members) == 0:
		case flat:
			for _, member := range members {
				m.tools = append(m.tools, lenient.Encode(flatTool{namespace, member.Name, member.Description, member.InputSchema, member.DeferLoading}))
			}
		case namespace != "":
			tool.Tools = members
			fallthrough
		default:
			m.tools = append(m.tools, lenient.Encode(tool))
		}
	}
	return m
}

// yield notes whether a tool of ours is kept or lost, and reports the latter.
func (m *merged) yield(taken claims, namespace, name string) bool {
	if taken.beat(namespace, name) {
		m.lost = append(m.lost, name)
		return true
	}
	m.kept, m.namespace[namespace] = append(m.kept, name), true
	return false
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
