package throttle

import "github.com/toolsidecar/toolsidecar/dyntools"

// Full reports whether a runtime's backlog has reached either limit.
func Full(rt *dyntools.Runtime, maxCalls, maxBytes int) bool {
	calls, bytes := rt.Backlog()
	return calls >= maxCalls || bytes >= maxBytes
}
