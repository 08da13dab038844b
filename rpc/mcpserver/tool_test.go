package mcpserver_test

import (
	"context"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// changing adds a toolset whose tools are those that were last sent.
func (m *machine) changing() chan<- []*dyntools.Tool {
	updates := make(chan []*dyntools.Tool, 1)
	m.runtime.Toolsets = []dyntools.Toolset{{
		Name: "changing",
		Open: func(context.Context) ([]*dyntools.Tool, error) { return nil, nil },
		Watch: func(ctx context.Context, update func([]*dyntools.Tool)) {
			for ctx.Err() == nil {
				select {
				case tools := <-updates:
					update(tools)
				case <-ctx.Done():
				}
			}
		},
	}}
	return updates
}

func newcomer() *dyntools.Tool {
	return dyntools.Func("newcomer", "", func(context.Context, *dyntools.Call, struct{}) (string, error) { return "here", nil })
}

func TestList(t *testing.T) {
	h := newMachine(t).connect(older, forms)
	h.request(1, "tools/list")
	list := h.next(`"result":{"tools":\[{"name":"deploy","description":"Deploy.","inputSchema":{.*?},"annotations":{"readOnlyHint":false}},{"name":"give"` +
		`.*"name":"mirror".*"outputSchema":{.*"annotations":{"readOnlyHint":true}},{"name":"pair"` +
		`.*"properties":{"any":{},"none":{"not":{}}}.*\]}}$`)
	if strings.Contains(list, "inner") {
		t.Errorf("a tool for programs alone is listed: %s", list)
	}

	m := newMachine(t)
	m.runtime.Tools = nil
	h = m.connect(newest, forms)
	h.request(1, "tools/list")
	list = h.next(`"resultType":"complete",.*serverInfo.*"tools":\[{"name":"job_status".*\],"ttlMs":0,"cacheScope":"private"`)
	for name, readOnly := range map[string]string{"job_status": "true", "job_stop": "false", "read_output": "true"} {
		_, after, _ := strings.Cut(list, `{"name":"`+name+`"`)
		_, after, _ = strings.Cut(after, `"annotations":`)
		if annotations, _, _ := strings.Cut(after, "}"); !strings.Contains(annotations, `"readOnlyHint":`+readOnly) {
			t.Errorf("%s has the annotations %s", name, annotations)
		}
	}
}

func TestListWaitsForToolsetsAndHoldsNothingUp(t *testing.T) {
	m := newMachine(t)
	updates := m.changing()
	h := m.connect(newest, forms)
	h.request(1, "tools/list")
	h.call(2, "mirror", "")
	h.next(`"id":2,`)
	_ = h.stdin.Close()
	updates <- []*dyntools.Tool{newcomer()}
	h.next(`"id":1,.*newcomer`)
	h.quit()
}

func TestCancelledListGetsNoReply(t *testing.T) {
	m := newMachine(t)
	updates := m.changing()
	h := m.connect(newest, forms)
	h.request(1, "tools/list")
	h.cancel(1)
	h.request(2, "tools/list")
	h.sync()
	updates <- nil
	h.next(`"id":2,`)
	h.quit()
}

func TestSubscriptions(t *testing.T) {
	m := newMachine(t)
	updates := m.changing()
	updates <- nil
	h := m.connect(newest, forms)
	h.request(0, "tools/list")
	h.next(`"id":0,`)
	const wish = `"notifications":{"toolsListChanged":true,"promptsListChanged":true}`
	for _, id := range []string{"1", big} {
		h.request(id, "subscriptions/listen", wish)
		h.next(`acknowledged.*subscriptionId":` + id + `},"notifications":{"toolsListChanged":true}}`)
	}
	h.request(1, "subscriptions/listen", wish)
	h.next("in flight")
	h.request(2, "subscriptions/listen")
	h.next("-32602.*notifications")
	h.request(3, "subscriptions/listen", `"notifications":{"promptsListChanged":true}`)
	h.next(`acknowledged.*"notifications":{}`)
	h.next(`"id":3,"result":{"resultType":"complete"`)
	h.cancel(1)
	h.sync()

	updates <- []*dyntools.Tool{newcomer()}
	h.next(`tools/list_changed.*subscriptionId":` + big)
	_ = h.stdin.Close()
	h.next(`"id":` + big + `,"result":{"resultType":"complete".*subscriptionId":` + big)
	h.quit()
}
