package dyntools

import "github.com/toolsidecar/toolsidecar/protocol"

// ReleaseThread is [Runtime.UnloadThread] with a reply, which comes once the calls have stopped.
// It is for a host that has left, and whose jobs are to go on.
func (rt *Runtime) ReleaseThread(threadID string) *Pending[protocol.Empty] {
	return acknowledged(rt, protocol.CheckID("threadId", threadID), func(reply func(error)) {
		if jobsGoOn := rt.engine.UnloadThread(threadID, reply); !jobsGoOn {
			rt.endThreads(threadID)
		}
	})
}
