package mcpserver

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const (
	resultComplete      = "complete"
	resultInputRequired = "input_required"
)

// resultHead is what each result has since [sinceRounds].
type resultHead struct {
	Type string   `json:"resultType,omitempty"`
	Meta wireMeta `json:"_meta,omitzero"`
}

type wireMeta struct {
	ServerInfo   *mcp.Implementation `json:"io.modelcontextprotocol/serverInfo,omitzero"`
	Subscription jsontext.Value      `json:"io.modelcontextprotocol/subscriptionId,omitzero"`
	// Earlier marks the outcome of an earlier call, which was not run again.
	Earlier bool `json:"toolsidecar/earlier,omitzero"`
}

// result is that of a call which has ended.
type result struct {
	resultHead
	Content    []content       `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitzero"`
	IsError    bool            `json:"isError,omitzero"`
}

type content struct {
	Type     string    `json:"type"`
	Text     *string   `json:"text,omitzero"`
	MIMEType string    `json:"mimeType,omitempty"`
	Data     string    `json:"data,omitempty"`
	Resource *resource `json:"resource,omitzero"`
}

type resource struct {
	URI      string `json:"uri"`
	MIMEType string `json:"mimeType"`
	Blob     string `json:"blob"`
}

const (
	noteJoined = "Note: this is the outcome of an earlier call with the same arguments, " +
		"which was answered in the inbox. It was not run again."
	noteRejoined = "Note: this is the outcome of an earlier call with the same arguments, " +
		"whose connection was lost. It was not run again."
	noteCut = "Note: the tool ran and succeeded, but its structured content " +
		"is over the output limit and was left out. The rest follows."
)

// codexCutsAt is the size beyond which Codex cuts the middle out of a result, for its own models.
const codexCutsAt = 48_000

func (s *server) head(h host, resultType string) resultHead {
	if !h.usesRounds() {
		return resultHead{}
	}
	return resultHead{resultType, wireMeta{ServerInfo: s.info}}
}

// resultLocked returns the response with a call's outcome for one of its requests.
func (s *server) resultLocked(r *request, outcome protocol.CallResult) wire.Message {
	isCut := r.call.params.HostCuts && outcome.Kept != nil && outcome.Kept.Size > codexCutsAt
	// An error has no place for the note on an edit, so it is then sent as any other failure.
	if outcome.MCP != nil && (outcome.Edited == "" || outcome.MCP.Error == nil) {
		notes := r.notes()
		if outcome.Edited != "" {
			notes = slices.Insert(notes, 0, outcome.Edited)
		}
		if isCut {
			notes = slices.Insert(notes, 0, outcome.Kept.Line())
		}
		return s.passOn(r, outcome.MCP, notes)
	}
	if isCut {
		outcome = outcome.NoteCut()
		outcome.Structured = nil // Codex would show it in place of the note.
	}
	res := result{resultHead: s.head(r.host, resultComplete), IsError: !outcome.Success}
	hasOutputSchema := r.client.hasOutputSchema[r.call.params.Tool]
	if r.client.isSessionless() { // It is taken to have listed the tools in an earlier request.
		t := s.toolOf(r.call)
		hasOutputSchema = t != nil && outputSchemaOf(*t, definitionOf(*t), r.host) != nil
	}
	items := outcome.ContentItems
	if r.call.codexDeclined {
		items = withDecline(items)
	}
	earlier := outcome.Earlier
	if r.joined != "" {
		earlier = r.joined
		items = withNote(r.joined, items)
	}
	res.Meta.Earlier = earlier != ""
	// A client checks any structured content against the output schema, a failure's too,
	// and throws away a success that has none. Codex does neither, but shows a model
	// the structured content alone.
	switch isObject := jsontext.Value(outcome.Structured).Kind() == '{'; {
	case res.IsError:
	case r.host.isCodex() && (len(items) != 1 || items[0].Text == nil):
	case isObject && hasOutputSchema:
		res.Structured = outcome.Structured
	case isObject:
		res.Structured = protocol.MarkEdited(protocol.MarkEarlier(outcome.Structured, earlier), outcome.Edited)
	case hasOutputSchema && !r.host.isCodex():
		res.IsError = true
		items = withNote(noteCut, items)
	}
	for _, item := range items {
		res.Content = append(res.Content, contentOf(item, r.host))
	}
	return wire.Message{ID: r.id, Result: wire.EncodeWith(res, items)}
}

// refusal returns the response for a call's error. An error that a model can act on
// is sent as a result, since a host may hide an error's text from the model.
func (s *server) refusal(r *request, c *call, err error) wire.Message {
	if c.method != methodCall || !errors.Is(err, protocol.Busy) && !errors.Is(err, protocol.Detached) {
		return failure(r.id, err)
	}
	return s.failedResult(r, "The call has no outcome yet: "+err.Error()+".")
}

// failedResult returns a response that tells the model why a tool did not run.
func (s *server) failedResult(r *request, text string) wire.Message {
	res := result{resultHead: s.head(r.host, resultComplete), IsError: true}
	res.Content = []content{{Type: "text", Text: &text}}
	return wire.Message{ID: r.id, Result: encode(res)}
}

func withNote(note string, items []protocol.ContentItem) []protocol.ContentItem {
	return append([]protocol.ContentItem{protocol.TextItem(note)}, items...)
}

// withDecline has an outcome say that Codex declined, whatever the tool made of it.
func withDecline(items []protocol.ContentItem) []protocol.ContentItem {
	if strings.Contains(protocol.CallResult{ContentItems: items}.Text(), codexDeclined) {
		return items
	}
	return append(slices.Clip(items), protocol.TextItem("Note: "+codexDeclined))
}

func contentOf(item protocol.ContentItem, h host) content {
	if item.Text != nil {
		return content{Type: "text", Text: item.Text}
	}
	mediaType, data := item.Media()
	switch {
	case item.Type == protocol.InputImage:
		return content{Type: "image", MIMEType: mediaType, Data: data}
	case h.revision < sinceAudio:
		return audioResource(mediaType, data)
	}
	return content{Type: "audio", MIMEType: mediaType, Data: data}
}

// audioResource returns audio in the form that a host takes before [sinceAudio].
func audioResource(mediaType, data string) content {
	return content{Type: "resource", Resource: &resource{URI: "toolsidecar:audio", MIMEType: mediaType, Blob: data}}
}
