package protocol

import (
	"errors"
	"strings"
)

// Kind classifies an error. It travels as data.kind, and works as a target of
// [errors.Is].
type Kind string

// The kinds of error.
const (
	Parse          Kind = "parse"
	InvalidRequest Kind = "invalid_request"
	UnknownMethod  Kind = "unknown_method"
	InvalidInput   Kind = "invalid_input"
	UnknownTool    Kind = "unknown_tool"
	Internal       Kind = "internal"
	Fenced         Kind = "fenced"
	Busy           Kind = "busy"
	Detached       Kind = "detached"
	Timeout        Kind = "timeout"
	NotFound       Kind = "not_found"
	Conflict       Kind = "conflict"
	TooLarge       Kind = "too_large"
)

func (k Kind) Error() string { return string(k) }

// Code returns the kind's JSON-RPC error code.
func (k Kind) Code() int {
	switch k {
	case Parse:
		return -32700
	case InvalidRequest:
		return -32600
	case UnknownMethod:
		return -32601
	case InvalidInput, UnknownTool:
		return -32602
	case Fenced:
		return -32800
	case Busy:
		return -32001
	case Detached:
		return -32002
	case Timeout:
		return -32003
	case NotFound:
		return -32004
	case Conflict:
		return -32009
	case TooLarge:
		return -32013
	default:
		return -32603
	}
}

// Error is a JSON-RPC error object.
type Error struct {
	Code    int       `json:"code"`
	Message string    `json:"message"`
	Data    ErrorData `json:"data"`
}

// ErrorData is what an [Error] adds to JSON-RPC's code and message.
type ErrorData struct {
	Kind Kind `json:"kind"`
	// Also lists what else failed while cleaning up.
	Also []Cause `json:"also,omitempty"`
}

// Cause is a further error that happened after the first one.
type Cause struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
}

// Errorf returns an error of the given kind.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Code: kind.Code(), Message: Sentence(format, args...), Data: ErrorData{Kind: kind}}
}

func (e *Error) Error() string {
	messages := []string{e.Message}
	for _, cause := range e.Data.Also {
		messages = append(messages, cause.Message)
	}
	return strings.Join(messages, "; also: ")
}

// Is reports whether target is the error's [Kind].
func (e *Error) Is(target error) bool { return target == e.Data.Kind }

// AsError gives a non-nil error its wire form. One with no kind is [Internal].
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return Errorf(Internal, "%v", err)
}

// Join returns the first non-nil error with the others in its Data.Also, or
// nil if there is none.
func Join(errs ...error) error {
	var causes []Cause
	for _, err := range errs {
		if err != nil {
			e := AsError(err)
			causes = append(causes, Cause{e.Data.Kind, e.Message})
			causes = append(causes, e.Data.Also...)
		}
	}
	if len(causes) == 0 {
		return nil
	}
	joined := Errorf(causes[0].Kind, "%s", causes[0].Message)
	joined.Data.Also = causes[1:]
	return joined
}
