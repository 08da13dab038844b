package dyntools

import (
	"cmp"
	"fmt"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// shape turns a result into what Codex can carry, within the output limit.
func (rt *Runtime) shape(result Result) outcome {
	result = rt.options.Secrets.maskResult(result)
	if result.Structured != nil {
		value := jsontext.Value(result.Structured).Clone()
		if err := value.Compact(jsontext.AllowInvalidUTF8(false)); err != nil {
			return rt.shape(Failure("The tool ran, but its result is not valid JSON: %v", err))
		}
		if result.Structured = []byte(value); len(value) > rt.options.OutputLimit {
			if result.Structured = nil; len(result.Content) == 0 {
				result.Content = []Content{{Text: string(value)}}
			}
		}
	}
	items, err := rt.items(result.Content, result.Failed)
	if err != nil {
		return rt.shape(Failure("The tool ran, but %v.", err))
	}
	o := outcome{state: protocol.CallCompleted, result: persist.Result{Items: items, Structured: result.Structured, Success: !result.Failed}}
	if result.Failed {
		o.result.Own = result.own && result.Structured != nil
		if o.state = protocol.CallFailed; o.size() == 0 {
			o.result.Items = []protocol.ContentItem{protocol.TextItem("The tool failed, and gave no reason.")}
		}
	}
	return o
}

// items maps content. The texts of a failure become one, since it is one
// message, and so do texts that are over the limit together.
func (rt *Runtime) items(content []Content, failed bool) ([]protocol.ContentItem, error) {
	items := make([]protocol.ContentItem, len(content))
	var texts []Content
	size := 0
	for i, piece := range content {
		item, err := itemOf(&piece)
		if err != nil && !failed {
			return nil, err
		} else if err != nil {
			item, piece = protocol.ContentItem{}, Content{Text: fmt.Sprintf("[%v]", err)}
		}
		if item.Type == "" {
			item = protocol.TextItem(rt.cut(piece))
			texts, size = append(texts, Content{Text: *item.Text}), size+len(*item.Text)
		}
		items[i] = item
	}
	if len(texts) < 2 || !failed && size <= rt.options.OutputLimit {
		return items, nil
	}
	joined := protocol.TextItem(rt.cut(Content{Text: protocol.CallResult{ContentItems: items}.Text()}))
	return slices.Insert(slices.DeleteFunc(items, func(item protocol.ContentItem) bool { return item.Text != nil }), 0, joined), nil
}

// spell puts into Text whatever of a piece is sent as text.
func (c *Content) spell() {
	if c.Data == nil {
		c.Text = cmp.Or(c.Text, c.URI)
	} else if mediaType, _, _ := mime.ParseMediaType(c.MediaType); strings.HasPrefix(mediaType, "text/") || mediaType == "application/json" {
		c.Text, c.Data = string(c.Data), nil
	}
	c.URI = ""
}

// itemOf returns the item of an image or a sound. For any other piece it
// returns no item, and leaves in piece the text to send.
func itemOf(piece *Content) (protocol.ContentItem, error) {
	if piece.spell(); piece.Data == nil {
		return protocol.ContentItem{}, nil
	}
	mediaType, _, _ := mime.ParseMediaType(piece.MediaType)
	switch family, _, _ := strings.Cut(mediaType, "/"); {
	case len(piece.Data) == 0:
		return protocol.ContentItem{}, fmt.Errorf("its content of the type %q is empty", piece.MediaType)
	case family == "image":
		return protocol.ContentItem{Type: protocol.InputImage, ImageURL: dataURL(mediaType, piece.Data)}, nil
	case family == "audio":
		return protocol.ContentItem{Type: protocol.InputAudio, AudioURL: dataURL(mediaType, piece.Data)}, nil
	}
	return protocol.ContentItem{}, fmt.Errorf("its content of the type %q is not text, an image or audio, so a result cannot carry it", piece.MediaType)
}

// cut returns a piece's text as valid UTF-8, within the output limit.
func (rt *Runtime) cut(piece Content) string {
	text, limit := piece.Text, rt.options.OutputLimit
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	head, tail := limit/2, limit-limit/2
	if piece.keepEnd > 0 {
		head, tail = 0, min(piece.keepEnd, tail)
	}
	if len(text) <= head+tail && piece.omitted == 0 {
		return text
	}
	head = min(head, len(text)/2)
	tail = max(len(text)-tail, head)
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	note := fmt.Sprintf("[... %d bytes cut ...]\n", int64(tail-head)+piece.omitted)
	if head > 0 {
		note = "\n" + note
	}
	return text[:head] + note + text[tail:]
}
