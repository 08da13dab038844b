// Package protocol holds the sidecar's wire types, method names and error
// kinds. It does no I/O. docs/protocol.md describes the messages in prose.
package protocol

// Version is the protocolVersion that initialize reports.
const Version = 1

// Requests that a host sends.
const (
	MethodInitialize         = "initialize"
	MethodToolsList          = "tools/list"
	MethodThreadDeclare      = "thread/declare"
	MethodToolCall           = "item/tool/call"
	MethodTurnInterrupt      = "turn/interrupt"
	MethodThreadClose        = "thread/close"
	MethodWorkspaceClose     = "workspace/close"
	MethodShutdown           = "shutdown"
	MethodInteractionList    = "interaction/list"
	MethodInteractionResolve = "interaction/resolve"
	MethodCallList           = "call/list"
	MethodCallCancel         = "call/cancel"
	MethodProgramStart       = "program/start"
	MethodProgramOutput      = "program/output"
	MethodStatus             = "status"
)

// Notifications that a host forwards from Codex.
const (
	MethodThreadStarted  = "thread/started"
	MethodItemCompleted  = "item/completed"
	MethodTurnCompleted  = "turn/completed"
	MethodThreadClosed   = "thread/closed"
	MethodThreadArchived = "thread/archived"
	MethodThreadDeleted  = "thread/deleted"
)

// Notifications that the sidecar sends.
const (
	MethodInteractionRequested = "interaction/requested"
	MethodInteractionSettled   = "interaction/settled"
	MethodToolProgress         = "item/tool/progress"
	MethodCallCompleted        = "call/completed"
)

// Empty is the params or result of a message that carries nothing.
type Empty struct{}
