package proxy

import (
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// itemToolOutput is the type of the item that a turn's toolOutput becomes.
const itemToolOutput = "functionCallOutput"

// toolOutput is a result that answers no call of Codex. With a Type it is an
// item of the history, the same that a turn's toolOutput becomes: a message
// would give a tool's text the standing of the user's or the developer's.
type toolOutput struct {
	Type      string `json:"type,omitempty"`
	CallID    string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Output is a string, or []outputPart if there are images or sounds.
	Output any `json:"output,omitzero"`
	// Arguments take the place of Output in the item of the call itself.
	Arguments *string `json:"arguments,omitzero"`
}

type outputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	AudioURL string `json:"audio_url,omitempty"`
}

// outputLocked returns an outcome as a thread's model is shown it.
func (s *session) outputLocked(outcome protocol.Completed, threadID string) toolOutput {
	return toolOutput{
		Name:      outcome.Tool,
		Namespace: namespaceOf(s.declaration.DynamicTools, outcome.Tool),
		Output:    describe(outcome, threadID),
	}
}

// historyItemsLocked returns what adds an outcome to a thread's history. A Codex
// that has no toolOutput keeps only an output that answers a call, so there the
// call comes with it.
func (s *session) historyItemsLocked(outcome protocol.Completed, threadID string) []toolOutput {
	output := s.outputLocked(outcome, threadID)
	output.Type = "function_call_output"
	if !s.lacksToolOutput {
		return []toolOutput{output}
	}
	call := toolOutput{
		Type:      "function_call",
		CallID:    "call_" + rand.Text(),
		Name:      output.Name,
		Namespace: output.Namespace,
		Arguments: new(string(outcome.Arguments)),
	}
	return []toolOutput{call, {Type: output.Type, CallID: call.CallID, Output: output.Output}}
}

// heading says which call an outcome belongs to, since the model is shown nothing
// but the tool's name. Codex's receipt is recognized by it too.
func heading(outcome protocol.Completed, threadID string) string {
	whose := "This is the outcome of an earlier call, which may have been reported as aborted.\n"
	if outcome.ThreadID != threadID {
		whose = "This is the outcome of an earlier call by your sub-agent, which has not been told of it.\n" +
			"sub-agent: " + outcome.ThreadID + "\n"
	}
	return fmt.Sprintf("%scall id: %s\ntool: %s\n", whose, outcome.CallID, outcome.Tool)
}

func describe(outcome protocol.Completed, threadID string) any {
	text := fmt.Sprintf("%sarguments: %s\nstate: %s\nsuccess: %t\nresult:\n%s",
		heading(outcome, threadID), outcome.Arguments, outcome.State, outcome.Result.Success, outcome.Result.Text())
	parts := []outputPart{{Type: "input_text", Text: text}}
	for _, content := range outcome.Result.ContentItems {
		switch content.Type {
		case protocol.InputImage:
			parts = append(parts, outputPart{Type: "input_image", ImageURL: content.ImageURL})
		case protocol.InputAudio:
			parts = append(parts, outputPart{Type: "input_audio", AudioURL: content.AudioURL})
		}
	}
	if len(parts) == 1 {
		return text
	}
	return parts
}

// describes reports whether an output that Codex has recorded is that of an outcome.
func describes(output jsontext.Value, outcome protocol.Completed, threadID string) bool {
	text, _ := wire.Decode[string](output)
	parts, _ := wire.Decode[[]outputPart](output) // It is a string or a list of parts.
	if len(parts) > 0 {
		text = parts[0].Text
	}
	return strings.HasPrefix(text, heading(outcome, threadID))
}
