package protocol

import (
	"cmp"
	"encoding/json"
	"strings"
)

// StructuredFormat is the supportedResultFormat of a host that takes
// structuredContent and errorMessage results.
const StructuredFormat = "structuredContent"

// CallParams are the params of item/tool/call.
type CallParams struct {
	ThreadID              string          `json:"threadId"`
	TurnID                string          `json:"turnId"`
	CallID                string          `json:"callId"`
	Namespace             string          `json:"namespace,omitempty" jsonschema:"nullable"`
	Tool                  string          `json:"tool"`
	Arguments             json.RawMessage `json:"arguments,omitzero"`
	SupportedResultFormat string          `json:"supportedResultFormat,omitempty" jsonschema:"nullable"`
	Caller                *Caller         `json:"caller,omitempty" jsonschema:"nullable"`
	// Script names the host's own script that made the call, if a Go host knows it.
	// Once a script has been refused the repeat of an earlier call, it is refused every
	// time that it tries again. Script is not on the wire.
	Script string `json:"-"`
	// MCP is nil unless the host speaks MCP. It is not on the wire.
	MCP *MCPRequest `json:"-"`
	// Job says what the host can do with a job. It is not on the wire.
	Job JobPolicy `json:"-"`
	// HostCuts says that the host may cut a long text, so that of any tool is kept.
	// It is not on the wire.
	HostCuts bool `json:"-"`
	// HostLimit, unless it is 0, is the size in bytes past which the host cuts a text. It
	// matters only if it is under 10 kB. It is not on the wire.
	HostLimit int `json:"-"`
	// RefuseWaiting refuses the call if its tool may wait on a person, as the top-level call_tool
	// does. It is not on the wire.
	RefuseWaiting bool `json:"-"`
}

// Program returns the id of the program or script that made the call, or "".
func (p CallParams) Program() string {
	if p.Caller.IsProgram() {
		return p.Caller.CallerID
	}
	return p.Script
}

// IsScriptCall reports whether a call's id is that of one which a script of Codex's code mode made.
func IsScriptCall(callID string) bool { return strings.HasPrefix(callID, "exec-") }

// Check returns an [InvalidInput] error if the params are not well formed.
func (p CallParams) Check() error {
	return cmp.Or(
		checkTurn(p.ThreadID, p.TurnID),
		CheckID("callId", p.CallID),
		CheckID("tool", p.Tool),
		p.Caller.check(),
	)
}

// CallerType is an entry of a tool's allowed callers.
type CallerType string

// The callers that a tool can allow.
const (
	Direct       CallerType = "direct"
	Programmatic CallerType = "programmatic"
)

// The types of a [Caller].
const (
	CallerDirect  = "direct"
	CallerProgram = "program"
)

// Caller says who made a call: the model itself, or a program that it wrote.
type Caller struct {
	Type string `json:"type" jsonschema:"enum=direct,enum=program"`
	// CallerID is the program's callId.
	CallerID string `json:"callerId,omitempty"`
}

// IsProgram reports whether a program made the call. A nil caller is direct.
func (c *Caller) IsProgram() bool { return c != nil && c.Type == CallerProgram }

func (c *Caller) check() error {
	switch {
	case c == nil || c.Type == CallerDirect:
		return nil
	case c.IsProgram():
		return CheckID("caller.callerId", c.CallerID)
	}
	return Errorf(InvalidInput, `caller.type must be "direct" or "program", not %q`, c.Type)
}

// CallResult is the result of item/tool/call. Exactly one of ContentItems,
// StructuredContent and ErrorMessage is set.
type CallResult struct {
	ContentItems      []ContentItem   `json:"contentItems,omitzero"`
	StructuredContent json.RawMessage `json:"structuredContent,omitzero"`
	ErrorMessage      string          `json:"errorMessage,omitempty"`
	Success           bool            `json:"success"`
	Caller            *Caller         `json:"caller,omitempty"`
	// Structured is the result's JSON value, if it has one, whichever form is
	// sent. It is for a Go host, and is not on the wire.
	Structured json.RawMessage `json:"-"`
	// Earlier is set if the tool did not run, and this is the outcome of an earlier call
	// with the same arguments. It holds the note that says so. The fields that are sent
	// already include the note, but Structured does not.
	Earlier string `json:"-"`
	// Edited is set if a person changed the call's arguments. It holds the note that says what
	// ran. As with Earlier, Structured does not include it.
	Edited string `json:"-"`
	// MCP is set if the host speaks MCP, and this is a wrapped server's reply of just now.
	// The host should send it in place of the rest. It is not on the wire.
	MCP *MCPReply `json:"-"`
	// Kept is set if the result's whole text is kept, or should have been. It is not on the wire.
	Kept *KeptOutput `json:"-"`
	// Margins are for [CallResult.Bare]. They are not on the wire.
	Margins Margins `json:"-"`
	// Handle is the id of the job that goes on, if the result is its handle. It is not on the wire.
	Handle string `json:"-"`
	// EndedJobs are the jobs whose outcomes the result gives, as that of job_status may. A host
	// that holds a [Completed] of one must drop it unsigned: it comes again if this result
	// is not delivered. EndedJobs is not on the wire.
	EndedJobs []string `json:"-"`
}

// Text returns the result's text, whichever form carries it.
func (r CallResult) Text() string {
	if r.ContentItems == nil {
		return cmp.Or(r.ErrorMessage, string(r.StructuredContent))
	}
	var texts []string
	for _, item := range r.ContentItems {
		if item.Text != nil {
			texts = append(texts, *item.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// The types of a [ContentItem].
const (
	InputText  = "inputText"
	InputImage = "inputImage"
	InputAudio = "inputAudio"
)

// ContentItem is one piece of a result. Images and audio are data URLs.
type ContentItem struct {
	Type     string  `json:"type" jsonschema:"enum=inputText,enum=inputImage,enum=inputAudio"`
	Text     *string `json:"text,omitzero"`
	ImageURL string  `json:"imageUrl,omitempty"`
	AudioURL string  `json:"audioUrl,omitempty"`
}

// TextItem returns a piece of text.
func TextItem(text string) ContentItem { return ContentItem{Type: InputText, Text: &text} }

// Progress is the params of item/tool/progress.
type Progress struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
	CallID   string `json:"callId"`
	Message  string `json:"message"`
	// Job is set once the call goes on as a job.
	Job string `json:"job,omitempty"`
	// Tool names the call's tool. It is not on the wire.
	Tool string `json:"-"`
	// FromOutput says that Message is only a command's last line of output. It is not on the wire.
	FromOutput bool `json:"-"`
	// ParentCallID is the id of the program that made the call, if the sidecar itself
	// runs that program. It is for Go hosts, and is not on the wire.
	ParentCallID string `json:"-"`
	// TakenOver says that the call, or its program, was taken over and is no job, and that no
	// request waits for it. It is not on the wire.
	TakenOver bool `json:"-"`
	// MCP is set if the host speaks MCP, and this is a wrapped server's notification.
	// The host should send it in place of Message. It is not on the wire.
	MCP *MCPReport `json:"-"`
}

// Completed is the params of call/completed. It carries an outcome for which no request
// waits: that of a job, or of a call that was taken over from another process.
type Completed struct {
	ThreadID  string          `json:"threadId"`
	TurnID    string          `json:"turnId"`
	CallID    string          `json:"callId"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	State     CallState       `json:"state"`
	Result    CallResult      `json:"result"`
	// Ran is true if the tool ran just now, and false for a refusal or for an
	// outcome from before the takeover.
	Ran bool `json:"ran"`
	// Job is the id of the job, if the call was one.
	Job string `json:"job,omitempty"`
	// Stopped says that a fence cut the call off, or came before its outcome was delivered. A
	// person has stopped that work, so no model is to be woken for it. It is not on the wire.
	Stopped bool `json:"-"`
}
