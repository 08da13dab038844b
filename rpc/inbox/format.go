package inbox

import (
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/inbox/internal/form"
)

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"arguments": arguments,
		"summary":   summary,
		"readable":  func(value json.RawMessage) string { return string(protocol.Readable(value)) },
		"clip":      clip,
		"sentence":  sentence,
		"segment":   url.PathEscape,
		"duration":  duration,
		"count":     func(n int) string { return humanize.Comma(int64(n)) },
		"bytes":     func(n int) string { return humanize.Bytes(uint64(n)) },
		"instant":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"states":    protocol.CallStates,
		"status":    status,
		"decider":   decider,
	}).ParseFS(files, "templates/*.html"))
}

// argument is one member of a call's arguments, whole.
type argument struct {
	Name, Value string
	// IsText is true if Value is a string as it stands. Otherwise it is JSON.
	IsText bool
}

// arguments lays out an object. A string that could pass for another value keeps its quotes.
func arguments(object json.RawMessage) (list []argument) {
	const maxRows = 200 // A row takes far more bytes than a short member does.
	members, ok := form.Members(object)
	if !ok && len(object) > 0 || len(members) > maxRows {
		return []argument{{Name: "As JSON", Value: string(object)}}
	}
	for _, member := range members {
		text, isText := form.Text(member.Value)
		isPadded := !strings.Contains(text, "\n") && strings.TrimSpace(text) != text
		if isText && (strings.TrimSpace(text) == "" || isPadded || json.Valid([]byte(text))) {
			isText = false
		}
		if !isText {
			text = string(protocol.Readable(member.Value))
		}
		list = append(list, argument{protocol.Printable(member.Name), protocol.Printable(text), isText})
	}
	return list
}

// summary returns the start of a call's arguments on one line, for a list.
func summary(object json.RawMessage) string {
	const width = 120
	members, _ := form.Members(object)
	var words []string
	for _, member := range members[:min(len(members), width)] {
		words = append(words, member.Name+": "+clip(width/2, string(member.Value)))
	}
	return clip(width, strings.Join(words, ", "))
}

// clip cuts a text to about width bytes, and marks the cut.
func clip(width int, text string) string {
	if len(text) <= width {
		return text
	}
	return strings.ToValidUTF8(text[:width], "") + "…"
}

// sentence gives a message a capital and a full stop.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

func duration(milliseconds int64) string {
	switch d := time.Duration(milliseconds) * time.Millisecond; {
	case d < time.Second:
		return fmt.Sprintf("%d ms", milliseconds)
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	default:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	}
}
