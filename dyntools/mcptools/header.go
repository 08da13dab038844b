package mcptools

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"strings"
)

// headerKeyword marks an argument that a modern HTTP server wants in a header too.
// It refuses a call that lacks the header.
const headerKeyword = "x-mcp-header"

// mirrors holds the paths of such arguments, by their headers' canonical names.
type mirrors map[string][]string

// mirrorsOf reads the marks of an input schema. MCP has a client leave out a tool
// with a faulty one.
func mirrorsOf(schema json.RawMessage) (mirrors, error) {
	m := mirrors{}
	return m, m.collect(schema, []string{}, 0)
}

// collect searches a schema, or an array of them. path is nil once the way from the
// root has led through anything but properties.
func (m mirrors) collect(raw json.RawMessage, path []string, depth int) (err error) {
	if depth > maxSchemaDepth || !bytes.Contains(raw, []byte(headerKeyword)) {
		return nil
	}
	search := func(part json.RawMessage, path []string) {
		if err == nil {
			err = m.collect(part, path, depth+1)
		}
	}
	for _, item := range itemsOf(raw) {
		search(item, nil)
	}
	node := objectOf(raw)
	for keyword, value := range node.all {
		switch keyword {
		case headerKeyword, "const", "default", "enum", "examples": // these hold no schema
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			for name, member := range objectOf(value).all {
				if keyword == "properties" && path != nil {
					search(member, append(slices.Clip(path), name))
				} else {
					search(member, nil)
				}
			}
		default:
			search(value, nil)
		}
	}
	if err == nil && node.has(headerKeyword) {
		err = m.mark(node, path)
	}
	return err
}

func (m mirrors) mark(node *object, path []string) error {
	name := textOf(node.get(headerKeyword))
	header := http.CanonicalHeaderKey("Mcp-Param-" + name)
	types := slices.DeleteFunc(typesOf(node), func(t string) bool { return t == "null" })
	var fault string
	switch {
	case !isHeaderName(name):
		fault = "is not a header's name"
	case len(path) == 0:
		fault = "is not on a property that only properties lead to"
	case len(types) == 0 || slices.ContainsFunc(types, func(t string) bool { return t != "string" && t != "integer" && t != "boolean" }):
		fault = "is not on a string, an integer or a boolean"
	case m[header] != nil:
		fault = "is given twice"
	default:
		m[header] = path
		return nil
	}
	return fmt.Errorf("the %s %.100s %s", headerKeyword, node.get(headerKeyword), fault)
}

// headers returns those of a call to a modern HTTP server.
func (m mirrors) headers(tool string, arguments json.RawMessage) http.Header {
	headers := http.Header{"Mcp-Name": {headerText(tool)}} // the SDK would not encode it
	if len(m) == 0 {
		return headers
	}
	root := objectOf(arguments)
	for header, path := range m {
		value := root.get(path[0])
		for _, name := range path[1:] {
			value = objectOf(value).get(name)
		}
		if text, ok := headerValue(value); ok {
			headers.Set(header, text)
		}
	}
	return headers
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
