package mcptools

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// definition is a tool as its server lists it. Each is decoded on its own, later, so that
// a faulty one does not spoil the whole list.
type definition = json.RawMessage

// maskDefinition masks secrets in a definition's strings. It leaves names and the schema's
// own words alone, since the server must get them back unchanged. That matters when a
// password is an ordinary word such as "postgres".
func (s *server) maskDefinition(d definition) definition {
	var out bytes.Buffer
	decoder := jsontext.NewDecoder(bytes.NewBuffer(d), protocol.Lenient())
	encoder := jsontext.NewEncoder(&out, protocol.Lenient())
	for {
		token, err := decoder.ReadToken()
		if err != nil { // This is the end: d has been parsed before, so it is valid.
			return bytes.TrimSpace(out.Bytes())
		}
		if token.Kind() == '"' {
			text := token.String()
			if safe := s.Secrets.Mask(text); safe != text && !justReadName(decoder) {
				token = jsontext.String(safe)
			}
		}
		_ = encoder.WriteToken(token) // It accepts whatever the decoder does.
	}
}

// justReadName reports whether the string just read from a definition names something.
func justReadName(decoder *jsontext.Decoder) bool {
	within, count := decoder.StackIndex(decoder.StackDepth())
	if within == '{' && count%2 == 1 { // It is a member's name.
		return true
	}
	at := decoder.StackPointer()
	if within == '[' {
		at = at.Parent()
	}
	return at == "/name" || slices.Contains([]string{"type", "required", "$ref", headerKeyword}, at.LastToken())
}

func ignoreUnsound(_, _ string) {}

// readRemotes decodes definitions, and returns the sound ones by the server's own names.
// unsound hears why each of the others is not.
func (s *server) readRemotes(definitions []definition, unsound func(name, why string)) map[string]*remoteTool {
	remotes := map[string]*remoteTool{}
	first := map[string]definition{} // the first definition of each name
	for _, d := range definitions {
		r := &remoteTool{server: s, method: methodCall, definition: d, hints: objectOf(d).get("annotations")}
		err := decode(d, r)
		switch {
		case err != nil:
			unsound(r.Name, fmt.Sprintf("its definition is malformed: %v", err))
		case r.Name == "":
			unsound("", "it has no name")
		case first[r.Name] == nil:
			remotes[r.Name] = r
			first[r.Name] = d
		case !bytes.Equal(first[r.Name], d):
			unsound(r.Name, "the server defines it in two ways")
			delete(remotes, r.Name)
		}
	}
	return remotes
}
