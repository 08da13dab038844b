package mcpserver

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// result is that of tools/call: an outcome, or the questions of a round.
type result struct {
	Type          string                  `json:"resultType,omitempty"`
	Content       []content               `json:"content,omitzero"`
	Structured    json.RawMessage         `json:"structuredContent,omitzero"`
	IsError       bool                    `json:"isError,omitzero"`
	InputRequests map[string]inputRequest `json:"inputRequests,omitzero"`
	RequestState  string                  `json:"requestState,omitempty"`
	Meta          resultMeta              `json:"_meta,omitzero"`
}

type resultMeta struct {
	ServerInfo implementation `json:"io.modelcontextprotocol/serverInfo"`
}

type implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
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

func (s *server) newResult(h host, resultType string) result {
	if !h.usesRounds() {
		return result{}
	}
	info := s.options.ServerInfo
	return result{Type: resultType, Meta: resultMeta{implementation{info.Name, info.Version}}}
}

// resultLocked words a call's outcome for one of its requests.
func (s *server) resultLocked(r *request, outcome protocol.CallResult) result {
	items := outcome.ContentItems
	if items == nil {
		items = []protocol.ContentItem{protocol.TextItem(outcome.Text())}
	}
	structured := outcome.StructuredContent
	if n := len(items); structured == nil && outcome.Success && s.promised[r.call.params.Tool] && n > 0 && items[n-1].Text != nil {
		structured = json.RawMessage(*items[n-1].Text) // it follows a note
	}
	if r.call.codexDeclined {
		items = withDecline(items)
	}
	if r.late {
		note := "Note: this is the outcome of an earlier call with the same arguments, which was answered in the inbox. It was not run again."
		items = append([]protocol.ContentItem{protocol.TextItem(note)}, items...)
	}
	res := s.newResult(r.host, "complete")
	res.IsError, res.Content = !outcome.Success, make([]content, len(items))
	for i, item := range items {
		res.Content[i] = contentOf(item, r.host)
	}
	// Codex shows a model the structured content alone, which would hide the rest.
	if value := jsontext.Value(structured); value.Kind() == '{' && value.IsValid() && (len(items) == 1 || !r.host.isCodex()) {
		res.Structured = structured
	}
	return res
}

// withDecline has an outcome say that Codex declined, whatever the tool made of
// it, and not that a person did.
func withDecline(items []protocol.ContentItem) []protocol.ContentItem {
	personal := (&dyntools.DeclinedError{Action: protocol.Deny, Reason: codexDeclined}).Error()
	items, said := slices.Clone(items), false
	for i, item := range items {
		if item.Text != nil && strings.Contains(*item.Text, codexDeclined) {
			items[i], said = protocol.TextItem(strings.ReplaceAll(*item.Text, personal, codexDeclined)), true
		}
	}
	if said {
		return items
	}
	return append(items, protocol.TextItem("Note: "+codexDeclined))
}

func contentOf(item protocol.ContentItem, h host) content {
	if item.Text != nil {
		return content{Type: "text", Text: item.Text}
	}
	mediaType, data, _ := strings.Cut(strings.TrimPrefix(cmp.Or(item.ImageURL, item.AudioURL), "data:"), ";base64,")
	switch {
	case item.Type == protocol.InputImage:
		return content{Type: "image", MIMEType: mediaType, Data: data}
	case h.revision < sinceAudio:
		return content{Type: "resource", Resource: &resource{URI: "toolsidecar:audio", MIMEType: mediaType, Blob: data}}
	}
	return content{Type: "audio", MIMEType: mediaType, Data: data}
}
