//go:build unix

package responses

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
)

const clientTypes = "../peers/node_modules/openai/src/resources/responses/responses.ts"

type object = map[string]any

// step answers a request's input with output items.
type step func(input any) []object

// provider stands in for POST /v1/responses. Its messages, and the host's, must
// have the members that the client's types give them.
type provider struct {
	t      *testing.T
	types  string
	steps  []step
	status string
	served int
}

func newProvider(t *testing.T, steps ...step) *provider {
	types, err := os.ReadFile(clientTypes)
	need(t, err)
	return &provider{t: t, types: string(types), steps: steps, status: "completed"}
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request object
	err := json.NewDecoder(r.Body).Decode(&request)
	if err != nil || r.Method != http.MethodPost || r.URL.Path != "/v1/responses" || p.served == len(p.steps) {
		http.Error(w, fmt.Sprint("an unexpected request: ", r.URL, err), http.StatusBadRequest)
		return
	}
	p.checkRequest(request)
	output := p.steps[p.served](request["input"])
	p.served++
	response := object{
		"id": fmt.Sprint("resp_", p.served), "object": "response", "created_at": 1, "status": p.status, "model": request["model"],
		"output": output, "tools": request["tools"], "tool_choice": "auto", "parallel_tool_calls": true,
		"access_programs": nil, "error": nil, "incomplete_details": nil, "instructions": nil, "metadata": nil, "temperature": nil, "top_p": nil,
	}
	if p.status == "incomplete" {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	for _, item := range output {
		p.checkItem(item, "ResponseOutputItem")
	}
	response["output_text"] = ""
	p.check(response, "Response")
	delete(response, "output_text") // the client adds it
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(response)
}

func (p *provider) checkRequest(request object) {
	p.check(request, "ResponseCreateParamsBase")
	if previous := request["previous_response_id"]; p.served > 0 && previous != fmt.Sprint("resp_", p.served) {
		p.t.Errorf("request %d continues %v", p.served+1, previous)
	}
	tools, _ := request["tools"].([]any)
	if last := len(tools) - 1; last < 1 || tools[last].(object)["type"] != "programmatic_tool_calling" {
		p.t.Errorf("programs are not on: %v", tools)
	}
	for _, tool := range tools {
		p.checkItem(tool.(object), "Tool")
	}
	items, _ := request["input"].([]any)
	for _, item := range items {
		p.checkItem(item.(object), "ResponseInputItem")
	}
}

func (p *provider) checkItem(item object, union string) {
	name := map[any]string{
		"function": "FunctionTool", "programmatic_tool_calling": union + ".ProgrammaticToolCalling",
		"message": "ResponseOutputMessage", "program": union + ".Program", "program_output": union + ".ProgramOutput",
		"function_call": "ResponseFunctionToolCall", "function_call_output": union + ".FunctionCallOutput",
	}[item["type"]]
	p.check(item, name)
	if caller, ok := item["caller"].(object); ok && caller["type"] == "program" {
		p.check(caller, "ResponseFunctionToolCall.Program")
	}
}

// check compares a value's members with those of an interface, which may be
// given as NAMESPACE.NAME.
func (p *provider) check(value object, name string) {
	source, indent := p.types, ""
	if namespace, inner, ok := strings.Cut(name, "."); ok {
		_, source, _ = strings.Cut(source, "\nexport namespace "+namespace+" {")
		name, indent = inner, "  "
	}
	_, source, _ = strings.Cut(source, "\n"+indent+"export interface "+name+" {")
	source, _, _ = strings.Cut(source, "\n"+indent+"}")
	known := map[string]bool{}
	for _, member := range regexp.MustCompile(`(?m)^`+indent+`  (\w+)(\??):`).FindAllStringSubmatch(source, -1) {
		known[member[1]] = true
		if _, present := value[member[1]]; !present && member[2] == "" {
			p.t.Errorf("%s needs %s: %v", name, member[1], value)
		}
	}
	for member := range value {
		if !known[member] {
			p.t.Errorf("%s has no member %s: %v", name, member, value)
		}
	}
}

func program(code string) object {
	return object{"type": "program", "id": "prog_1", "call_id": "p", "code": code, "fingerprint": "opaque"}
}

func programOutput(status, result string) object {
	return object{"type": "program_output", "id": "out_" + status, "call_id": "p", "status": status, "result": result}
}

func direct(callID, name, arguments string) object {
	return object{"type": "function_call", "call_id": callID, "name": name, "arguments": arguments}
}

func nested(callID, name, arguments string) object {
	call := direct(callID, name, arguments)
	call["caller"] = object{"type": "program", "caller_id": "p"}
	return call
}

func message(text string) object {
	content := []object{{"type": "output_text", "text": text, "annotations": []any{}}}
	return object{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
}
