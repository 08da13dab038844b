package rpc

import (
	"bytes"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// FuzzResult holds encodeResult's JSON to the library's, byte for byte.
func FuzzResult(f *testing.F) {
	f.Add("", true)
	f.Add("plain, then \"\\\n\t\x00\x1f\x7f <é€😀\u2028\u2029\ufffd \xff\xe2\x80", false)
	f.Add(strings.Repeat("a", 15)+"😀 !#[]", true)
	f.Fuzz(func(t *testing.T, text string, success bool) {
		items := []protocol.ContentItem{
			protocol.TextItem(text), {Type: protocol.InputImage, ImageURL: text}, {Type: protocol.InputAudio, AudioURL: text},
		}
		for _, content := range [][]protocol.ContentItem{items, items[:1], items[1:2]} {
			result := protocol.CallResult{Success: success, ContentItems: content}
			got := encodeResult(nil, result)
			want, err := jsonv2.Marshal(result, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true))
			if err != nil || !bytes.Equal(got, want) {
				t.Fatalf("got %.300q, want %.300q: %v", got, want, err)
			}
		}
	})
}
