package mcptools

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
)

// callResult is the result of tools/call: an outcome, or a round of questions.
type callResult struct {
	Content           []piece         `json:"content"`
	StructuredContent json.RawMessage `json:"structuredContent"`
	IsError           bool            `json:"isError"`

	ResultType    string                  `json:"resultType"`
	InputRequests map[string]inputRequest `json:"inputRequests"`
	RequestState  *string                 `json:"requestState"`
}

// piece is content of any kind, or the resource within one.
type piece struct {
	Type        string  `json:"type"`
	Text        string  `json:"text"`
	Data        string  `json:"data"`
	Blob        *string `json:"blob"`
	MimeType    string  `json:"mimeType"`
	URI         string  `json:"uri"`
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Resource    *piece  `json:"resource"`
}

func readResult(raw json.RawMessage, result any) error {
	if kindOf(raw) != '{' {
		return errors.New("its reply has no result")
	}
	if err := decode(raw, result); err != nil {
		return fmt.Errorf("its reply is malformed: %w", err)
	}
	return nil
}

func (r callResult) convert() dyntools.Result {
	result := dyntools.Result{Failed: r.IsError}
	for _, p := range r.Content {
		content, err := p.convert()
		if err != nil {
			content, result.Failed = dyntools.Content{Text: fmt.Sprintf("The tool ran, but %v.", err)}, true
		}
		result.Content = append(result.Content, content)
	}
	value := jsontext.Value(r.StructuredContent)
	if kindOf(r.StructuredContent) == 'n' || value.Format(jsontext.AllowInvalidUTF8(true)) != nil { // which mends broken characters
		return result
	}
	switch {
	case !result.Failed:
		if result.Structured = json.RawMessage(value); len(r.Content) == 1 && spells(result.Content[0].Text, value) {
			result.Content = nil // a script then gets the value, not its text
		}
	case len(result.Content) == 0:
		result.Content = []dyntools.Content{{Text: string(value)}}
	}
	return result
}

// spells reports whether text is the JSON of value.
func spells(text string, value []byte) bool {
	if !strings.HasPrefix(text, "{") {
		return false
	}
	one, err := schema.Canonical([]byte(text))
	other, _ := schema.Canonical(value)
	return err == nil && bytes.Equal(one, other)
}

func (p piece) convert() (dyntools.Content, error) {
	switch {
	case p.Type == "text":
		return dyntools.Content{Text: p.Text}, nil
	case p.Type == "image" || p.Type == "audio":
		return binary(p.MimeType, p.Data)
	case p.Type == "resource_link":
		words := slices.DeleteFunc([]string{p.URI, p.Name, p.MimeType, p.Description}, func(word string) bool { return word == "" })
		return dyntools.Content{Text: "Resource link: " + strings.Join(words, " | "), URI: p.URI}, nil
	case p.Type != "resource" || p.Resource == nil:
		return dyntools.Content{}, fmt.Errorf("its content of the kind %.40q is not one that MCP defines", p.Type)
	case p.Resource.Blob != nil:
		return binary(p.Resource.MimeType, *p.Resource.Blob)
	}
	return dyntools.Content{Text: p.Resource.Text}, nil
}

func binary(mediaType, encoded string) (dyntools.Content, error) {
	mediaType = cmp.Or(mediaType, "application/octet-stream")
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return dyntools.Content{}, fmt.Errorf("its content of the type %.100q is not base64", mediaType)
	}
	return dyntools.Content{MediaType: mediaType, Data: data}, nil
}
