package rpc

import (
	"bytes"
	"strings"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// FuzzResult holds the streamed form to the library's, byte for byte.
func FuzzResult(f *testing.F) {
	f.Add("", true)
	f.Add("plain, then \"\\\n\t\x00\x1f\x7f <é€😀\u2028\u2029\ufffd \xff\xe2\x80", false)
	f.Add(strings.Repeat("a", 2*pieceSize-1)+"😀 !#[]", true)
	f.Fuzz(func(t *testing.T, text string, success bool) {
		result := protocol.CallResult{Success: success, ContentItems: []protocol.ContentItem{
			protocol.TextItem(text), {Type: protocol.InputImage, ImageURL: text}, {Type: protocol.InputAudio, AudioURL: text},
		}}
		var got bytes.Buffer
		o := newOutput(&got, nil)
		o.result("1", &result)
		o.flush()
		want, err := jsonv2.Marshal(result, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true))
		if err != nil || got.String() != `{"jsonrpc":"2.0","id":1,"result":`+string(want)+"}\n" {
			t.Fatalf("got %.300q, want %.300q: %v", got.String(), want, err)
		}
	})
}
