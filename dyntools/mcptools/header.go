package mcptools

import (
	"encoding/base64"
	"encoding/json"
	"math/big"
	"net/http"
	"strings"
)

// mirrored is the part of a schema that says which arguments a modern HTTP server
// wants in headers too. It refuses a call that lacks them.
type mirrored struct {
	Header     string                     `json:"x-mcp-header"`
	Properties map[string]json.RawMessage `json:"properties"`
}

// mirror adds the headers that schema wants of value.
func mirror(header http.Header, schema, value json.RawMessage) {
	var m mirrored
	if decode(schema, &m) != nil || value == nil {
		return
	}
	if text, ok := headerValue(value); ok && isHeaderName(m.Header) {
		header.Set("Mcp-Param-"+m.Header, text)
	}
	var members map[string]json.RawMessage
	if m.Properties != nil && decode(value, &members) == nil {
		for name, property := range m.Properties {
			mirror(header, property, members[name])
		}
	}
}

func isHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return nameRune(r) != r && !strings.ContainsRune("!#$%&'*+.^`|~", r) })
}

// headerValue spells a string, a whole number or a boolean.
func headerValue(value json.RawMessage) (string, bool) {
	switch kindOf(value) {
	case 't', 'f':
		return string(value), true
	case '0':
		if number, ok := new(big.Rat).SetString(string(value)); ok && number.IsInt() {
			return number.RatString(), true
		}
	case '"':
		return headerText(textOf(value)), true
	}
	return "", false
}

// headerText encodes a text that a header cannot hold as it is.
func headerText(text string) string {
	const opening, closing = "=?base64?", "?="
	plain := text == strings.TrimSpace(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if !plain || strings.HasPrefix(text, opening) && strings.HasSuffix(text, closing) {
		return opening + base64.StdEncoding.EncodeToString([]byte(text)) + closing
	}
	return text
}
