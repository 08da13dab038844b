package protocol

import (
	"cmp"
	"encoding/json"
)

// ProgramStart are the params of program/start.
type ProgramStart struct {
	ThreadID string `json:"threadId"`
	TurnID   string `json:"turnId"`
	CallID   string `json:"callId"`
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p ProgramStart) Check() error {
	return cmp.Or(checkTurn(p.ThreadID, p.TurnID), CheckID("callId", p.CallID))
}

// The statuses of a [ProgramOutput].
const (
	ProgramCompleted  = "completed"
	ProgramIncomplete = "incomplete"
)

// ProgramOutput are the params of program/output.
type ProgramOutput struct {
	ThreadID string  `json:"threadId"`
	CallID   string  `json:"callId"`
	Status   string  `json:"status" jsonschema:"enum=completed,enum=incomplete"`
	Result   *string `json:"result"`
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p ProgramOutput) Check() error {
	if err := cmp.Or(CheckID("threadId", p.ThreadID), CheckID("callId", p.CallID)); err != nil {
		return err
	}
	if p.Status != ProgramCompleted && p.Status != ProgramIncomplete {
		return Errorf(InvalidInput, "status must be %q or %q, not %q", ProgramCompleted, ProgramIncomplete, p.Status)
	}
	if p.Result == nil {
		return Errorf(InvalidInput, "result must be a string")
	}
	return nil
}

// Rejection is what a program receives when one of its calls does not succeed.
type Rejection struct {
	Error string `json:"error"`
	// Details is set for a failure to authenticate.
	Details *AuthDetails `json:"details,omitzero"`
}

// ResponsesDeclaration is the result of thread/declare in the format
// [FormatResponses]. Tools is the param of that name of the Responses API.
type ResponsesDeclaration struct {
	Tools []ResponsesTool `json:"tools"`
	// Warnings are for the person who runs the host.
	Warnings []string `json:"warnings,omitempty"`
}

// ResponsesTool is a function, or the switch that turns programs on.
type ResponsesTool struct {
	Type           string          `json:"type" jsonschema:"enum=function,enum=programmatic_tool_calling"`
	Name           string          `json:"name,omitempty"`
	Description    string          `json:"description,omitempty"`
	Parameters     json.RawMessage `json:"parameters,omitzero"`
	Strict         *bool           `json:"strict,omitzero"`
	AllowedCallers []CallerType    `json:"allowed_callers,omitempty"`
	OutputSchema   json.RawMessage `json:"output_schema,omitzero"`
}
