package mcpserver

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// object is a JSON object whose members are passed on without being understood.
type object map[string]jsontext.Value

// objectOf returns an empty object for any other value.
func objectOf(raw []byte) object {
	members, _ := wire.Decode[object](raw)
	if members == nil {
		return object{}
	}
	return members
}

// text returns a member that is a string, or else "".
func (o object) text(name string) string {
	text, _ := wire.Decode[string](o[name])
	return text
}

// list returns a member that is an array, or else nil.
func (o object) list(name string) []jsontext.Value {
	items, _ := wire.Decode[[]jsontext.Value](o[name])
	return items
}

// editMeta changes the member _meta, and leaves it out if it is then empty.
func (o object) editMeta(edit func(object)) {
	meta := objectOf(o["_meta"])
	edit(meta)
	o["_meta"] = encode(meta)
	if len(meta) == 0 {
		delete(o, "_meta")
	}
}

// passOn returns the response with a wrapped server's own reply. It changes only what the
// host's revision needs, and adds the notes that the model must have.
func (s *server) passOn(r *request, reply *protocol.MCPReply, notes []string) wire.Message {
	if reply.Error != nil {
		return wire.Message{ID: r.id, Error: encode(jsontext.Value(reply.Error))}
	}
	if len(notes) == 0 && fitsAsItIs(reply.Result, r.host) {
		return wire.Message{ID: r.id, Result: jsontext.Value(reply.Result)}
	}
	result := objectOf(reply.Result)
	switch r.call.method {
	case methodCall:
		adaptToolResult(result, r, notes)
	case methodGetPrompt:
		adaptPrompt(result, r.host)
	}
	s.adaptHead(result, r)
	return wire.Message{ID: r.id, Result: encode(result)}
}

// notes returns what the model must know beside a tool's result.
func (r *request) notes() []string {
	var notes []string
	if r.joined != "" {
		notes = append(notes, r.joined)
	}
	if r.call.codexDeclined {
		notes = append(notes, "Note: "+codexDeclined)
	}
	return notes
}

// fitsAsItIs reports whether a result can go to the host without being parsed. It must be
// one line of UTF-8, and come from a server that is of the host's era.
func fitsAsItIs(result []byte, h host) bool {
	switch {
	case h.usesRounds() || h.revision < sinceResourceLinks:
		return false
	case h.isCodex() && bytes.Contains(result, []byte(`"structuredContent"`)):
		return false
	}
	isOneLine := bytes.IndexByte(result, '\n') < 0 && bytes.IndexByte(result, '\r') < 0
	return isOneLine && !bytes.Contains(result, []byte(`"resultType"`)) && utf8.Valid(result)
}

// adaptHead gives a result the members that all have since [sinceRounds], or takes them away.
func (s *server) adaptHead(result object, r *request) {
	result.editMeta(func(meta object) {
		delete(meta, mcp.MetaKeyServerInfo)
		if r.host.usesRounds() {
			meta[mcp.MetaKeyServerInfo] = encode(s.info)
		}
		if r.joined != "" {
			meta["toolsidecar/earlier"] = encode(true)
		}
	})
	if !r.host.usesRounds() {
		delete(result, "resultType")
		delete(result, "ttlMs")
		delete(result, "cacheScope")
		return
	}
	result["resultType"] = encode(resultComplete)
	switch r.call.method {
	case methodRead, methodResources, methodTemplates, methodPrompts:
		ttl, _ := wire.Decode[uint64](result["ttlMs"]) // Any other value counts as 0.
		result["ttlMs"] = encode(ttl)
		result["cacheScope"] = encode("private") // It has been read with this user's credentials.
	}
}

func adaptToolResult(result object, r *request, notes []string) {
	var blocks []jsontext.Value
	for _, note := range notes {
		blocks = append(blocks, textBlock(note))
	}
	for _, block := range result.list("content") {
		blocks = append(blocks, adaptBlock(block, r.host))
	}
	if structured := result["structuredContent"]; structured != nil && !r.takesStructured(structured, blocks) {
		delete(result, "structuredContent")
		if structured.Kind() != 'n' && !slices.ContainsFunc(blocks, spells(structured)) {
			blocks = append(blocks, textBlock(string(encode(structured))))
		}
	}
	result["content"] = encode(blocks)
}

// takesStructured reports whether structured content can be sent beside the blocks. Older
// clients refuse any that is no object. Codex gives a script both, but shows a model the
// structured content alone, which must then hide nothing.
func (r *request) takesStructured(structured jsontext.Value, blocks []jsontext.Value) bool {
	hidesNothing := len(blocks) == 0 || len(blocks) == 1 && spells(structured)(blocks[0])
	if r.host.isCodex() && r.call.params.Script == "" && !hidesNothing {
		return false
	}
	return structured.Kind() == '{' || r.host.usesRounds()
}

// spells returns a test for a block whose text is a value's JSON.
func spells(value jsontext.Value) func(block jsontext.Value) bool {
	return func(block jsontext.Value) bool {
		text := objectOf(block).text("text")
		return text != "" && bytes.Equal(normalized([]byte(text)), normalized(value))
	}
}

func adaptPrompt(result object, h host) {
	messages := result.list("messages")
	for i, raw := range messages {
		if m := objectOf(raw); m["content"] != nil {
			m["content"] = adaptBlock(m["content"], h)
			messages[i] = encode(m)
		}
	}
	result["messages"] = encode(messages)
}

// adaptBlock replaces content of a type that the host's revision lacks.
func adaptBlock(raw jsontext.Value, h host) jsontext.Value {
	if h.revision >= sinceResourceLinks {
		return raw
	}
	switch block := objectOf(raw); {
	case block.text("type") == "resource_link":
		delete(block, "type")
		return textBlock("A link to a resource: " + string(encode(block)))
	case block.text("type") == "audio" && h.revision < sinceAudio:
		return encode(audioResource(block.text("mimeType"), block.text("data")))
	}
	return raw
}

func textBlock(text string) jsontext.Value { return encode(content{Type: "text", Text: &text}) }
