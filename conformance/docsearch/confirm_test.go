//go:build unix

package docsearch

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

func TestEmbeddingKeyFromALinkNeedsConfirming(t *testing.T) {
	t.Parallel()
	m := newModel(t).machine(t, modelKey)
	config, err := os.ReadFile(filepath.Join(m.home, "config.toml"))
	check(t, err)
	m.write("config.toml", "secret_store = 'file'\n"+string(config))
	h := m.serve()
	h.completes()

	text, _ := h.call("connections_create_handoff", map[string]string{"connection": "key"})
	var link struct{ URL string }
	check(t, json.Unmarshal([]byte(text), &link))
	response, err := http.PostForm(link.URL, url.Values{"key": {"the-agents-key"}})
	check(t, err)
	check(t, response.Body.Close())

	call := map[string]any{"threadId": "t", "turnId": "u", "callId": "c", "tool": "docs", "arguments": query{Query: "word7"}}
	check(t, h.Send("search", "item/tool/call", call))
	contains(t, h.next().Line, "interaction/requested", "new credential of the connection key")
}
