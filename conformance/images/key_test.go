//go:build unix

package images

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/images/standin"
)

// authFailure checks a failure's shape, and that each tool that it names exists.
func (h *host) authFailure(place, code string) (tools int) {
	h.Helper()
	f := decode[struct {
		Error struct {
			Code    string
			Details struct {
				Category string
				Recovery map[string]string
			}
		}
	}]([]byte(h.failure(place, generate, cat))).Error
	h.same(f.Code+" "+f.Details.Category, code+" authentication")
	h.has(f.Details.Recovery["connectionInstructions"], "in the chat")
	for field, name := range f.Details.Recovery {
		if strings.HasSuffix(field, "Tool") {
			h.has(string(h.request("tools/list", nil)), `"name":"`+name+`"`)
			tools++
		}
	}
	return tools
}

const connected = "base_url = '$URL'\nconnection = 'openai'\n[connections.openai]\ntype = 'api_key'\nfrom_env = 'OTHER_KEY'"

func TestMissingAndRejectedKeys(t *testing.T) {
	for variable, settings := range map[string]string{"OPENAI_API_KEY": "", "OTHER_KEY": connected} {
		t.Run(variable, func(t *testing.T) {
			m := newMachine(t, settings)
			with := func(key string) *host {
				m.env = append(m.env, variable+"="+key)
				return m.open()
			}
			m.same(with("").authFailure("t/a", "connection_value_missing") > 0, settings != "")
			m.posts(0)
			with(secret+"wrong").authFailure("t/b", "connection_rejected")
			m.posts(1)
			with(configuredKey+"\n").make(generate, cat)
		})
	}
}

func TestThreadsOwnCredentials(t *testing.T) {
	for name, settings := range map[string]string{"variable": "", "connection with no key": connected} {
		t.Run(name, func(t *testing.T) {
			m, own := newMachine(t, settings), standin.New(t, threadKey)
			h := m.serve()
			h.declare("t", object{"OPENAI_API_KEY": threadKey, "OPENAI_BASE_URL": own.URL + "/"})
			h.make(generate, `{"prompt":"a sign that says %s"}`, threadKey)
			m.run(0, "artifacts", "--json")

			h.declare("address", object{"OPENAI_BASE_URL": own.URL})
			h.authFailure("address/a", "connection_value_missing")
			m.same(len(own.Requests()), 1)
			h.declare("wrong", object{"OPENAI_API_KEY": secret + "wrong", "OPENAI_BASE_URL": own.URL})
			h.authFailure("wrong/a", "connection_rejected")
			m.posts(0)

			h.request("thread/close", object{"threadId": "t"})
			if h.declare("t", nil); settings == "" {
				h.make(generate, cat)
				m.posts(1)
			} else {
				h.authFailure("t/after", "connection_value_missing")
			}
			m.same(len(own.Requests()), 2)
		})
	}
}

func TestApprovedCallWaitsForItsSecretsAfterACrash(t *testing.T) {
	m, own := newMachine(t, "approval = true"), standin.New(t, threadKey)
	secrets := object{"OPENAI_API_KEY": threadKey, "OPENAI_BASE_URL": own.URL}
	h := m.serve()
	h.declare("t", secrets)
	h.start("t/a", generate, cat)
	question := decode[object](h.notice("interaction/requested"))
	m.has(fmt.Sprint(question), "Credentials: the thread's own")
	h.Close()

	h = m.open()
	h.request("interaction/resolve", object{"id": question["id"], "action": "submit"})
	m.has(string(h.notice("item/tool/progress")), "secrets")
	m.ok(h.CloseInput())
	m.same(fmt.Sprint(h.Wait()), "0 <nil>")

	h = m.open()
	h.notice("item/tool/progress")
	m.same(h.lastState(), "ready")
	h.declare("t", secrets)
	m.same(m.unpack(decode[struct{ Result json.RawMessage }](h.notice("call/completed")).Result).pictures, [][]byte{png(1)})
	m.same(len(own.Requests()), 1)
	m.posts(0)
}
