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
	Content           []contentBlock  `json:"content"`
	StructuredContent json.RawMessage `json:"structuredContent"`
	IsError           bool            `json:"isError"`

	ResultType    string                  `json:"resultType"`
	InputRequests map[string]inputRequest `json:"inputRequests"`
	RequestState  *string                 `json:"requestState"`
}

// contentBlock is content of any kind, or the resource within one.
type contentBlock struct {
	Type        string        `json:"type"`
	Text        string        `json:"text"`
	Data        string        `json:"data"`
	Blob        *string       `json:"blob"`
	MimeType    string        `json:"mimeType"`
	URI         string        `json:"uri"`
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Resource    *contentBlock `json:"resource"`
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
	for _, block := range r.Content {
		content, err := block.convert()
		if err != nil {
			content = dyntools.Content{Text: fmt.Sprintf("The tool ran, but %v.", err)}
			result.Failed = true
		}
		result.Content = append(result.Content, content)
	}
	value := jsontext.Value(r.StructuredContent)
	if len(value) == 0 || value.Kind() == 'n' {
		return result
	}
	if err := value.Format(jsontext.AllowInvalidUTF8(true)); err != nil { // It replaces invalid characters.
		return result
	}
	switch {
	case !result.Failed:
		result.Structured = json.RawMessage(value)
		if len(r.Content) == 1 && isJSONOf(result.Content[0].Text, value) {
			result.Content = nil // A script then gets the value, and not its text.
		}
	case len(result.Content) == 0:
		result.Content = []dyntools.Content{{Text: string(value)}}
	}
	return result
}

// isJSONOf reports whether text is the JSON of value.
func isJSONOf(text string, value []byte) bool {
	if !strings.HasPrefix(text, "{") {
		return false
	}
	one, err := schema.Canonical([]byte(text))
	other, _ := schema.Canonical(value)
	return err == nil && bytes.Equal(one, other)
}

func (b contentBlock) convert() (dyntools.Content, error) {
	switch {
	case b.Type == "text":
		return dyntools.Content{Text: b.Text}, nil
	case b.Type == "image" || b.Type == "audio":
		return binaryContent(b.MimeType, b.Data)
	case b.Type == "resource_link":
		words := []string{b.URI, b.Name, b.MimeType, b.Description}
		words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
		return dyntools.Content{Text: "Resource link: " + strings.Join(words, " | "), URI: b.URI}, nil
	case b.Type != "resource" || b.Resource == nil:
		return dyntools.Content{}, fmt.Errorf("its content of the kind %.40q is not one that MCP defines", b.Type)
	case b.Resource.Blob != nil:
		return binaryContent(b.Resource.MimeType, *b.Resource.Blob)
	}
	return dyntools.Content{Text: b.Resource.Text}, nil
}

func binaryContent(mediaType, encoded string) (dyntools.Content, error) {
	mediaType = cmp.Or(mediaType, "application/octet-stream")
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return dyntools.Content{}, fmt.Errorf("its content of the type %.100q is not base64", mediaType)
	}
	return dyntools.Content{MediaType: mediaType, Data: data}, nil
}
