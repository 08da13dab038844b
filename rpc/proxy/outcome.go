package proxy

import (
	"fmt"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// toolOutput is a result that answers no call of Codex. With a Type it is an
// item of the history, the same that a turn's toolOutput becomes: a message
// would give a tool's text the standing of the user's or the developer's.
type toolOutput struct {
	Type      string `json:"type,omitempty"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	// Output is a string, or []outputPart if there are images or sounds.
	Output any `json:"output"`
}

type outputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	AudioURL string `json:"audio_url,omitempty"`
}

type outputTurnParams struct {
	ThreadID   string     `json:"threadId"`
	Input      []struct{} `json:"input"`
	ToolOutput toolOutput `json:"toolOutput"`
}

type injectParams struct {
	ThreadID string       `json:"threadId"`
	Items    []toolOutput `json:"items"`
}

// completed hands Codex the outcome of a call from a turn that has died. Only
// what ran on a person's word just now is worth a turn.
func (s *session) completed(outcome protocol.Completed, receipt dyntools.Receipt) {
	output := toolOutput{Name: outcome.Tool, Output: describe(outcome)}
	s.locked(func() {
		output.Namespace = namespaceOf(s.declaration.DynamicTools, outcome.Tool)
		if !outcome.Ran || s.hasEnded() {
			s.injectLocked(outcome.ThreadID, output, receipt)
			return
		}
		s.requestLocked(methodTurnStart, outputTurnParams{ThreadID: outcome.ThreadID, ToolOutput: output}, func(response frame) {
			if accepted(response) {
				receipt.Delivered()
			} else { // a review, for one, cannot be joined
				s.injectLocked(outcome.ThreadID, output, receipt)
			}
		})
	})
	s.toCodex.awaitOwn()
}

func (s *session) injectLocked(threadID string, output toolOutput, receipt dyntools.Receipt) {
	if s.hasEnded() {
		receipt.Undelivered()
		return
	}
	output.Type = "function_call_output"
	s.requestLocked(methodInjectItems, injectParams{threadID, []toolOutput{output}}, func(response frame) {
		if _, err := resultOf[struct{}](response); err != nil {
			s.warnLocked(threadID, "Codex did not take the outcome of a call to %s, which is kept for a later resume: %v", output.Name, err)
			receipt.Undelivered()
			return
		}
		receipt.Delivered()
	})
}

// describe says which call an outcome belongs to, since the model is shown
// nothing but the tool's name.
func describe(outcome protocol.Completed) any {
	text := fmt.Sprintf("This is the outcome of an earlier call, which may have been reported as aborted.\n"+
		"call id: %s\ntool: %s\narguments: %s\nstate: %s\nsuccess: %t\nresult:\n%s",
		outcome.CallID, outcome.Tool, outcome.Arguments, outcome.State, outcome.Result.Success, outcome.Result.Text())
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
