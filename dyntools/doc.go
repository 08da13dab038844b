// Package dyntools runs tools for an agent host. It keeps three promises:
// nothing of a stopped turn gets out, no question or answer is lost, and no
// effect happens twice.
//
// # Tools
//
// [Func] makes a tool from a typed function, and [NewTool] from a schema. A
// tool is taken to have effects unless it is [ReadOnly]: its start is then
// committed before it runs, and the same call never runs again. Through its
// [Call] it can report progress and ask a person.
//
// # Hosts
//
// [Open] returns a [Runtime]. Hand it to package rpc to serve the sidecar
// protocol, or drive it in process: give [Runtime.Declare]'s result to Codex,
// answer item/tool/call with [Runtime.Call], pass Codex's notifications to
// [Runtime.Observe], and show the questions that [Runtime.Listen] reports.
//
// A method that returns a [Pending] has taken effect when it returns, so a host
// that calls in the order read gets the protocol's ordering. All that comes
// back, replies and events alike, comes in order on one goroutine.
package dyntools
