package dyntools

import "github.com/toolsidecar/toolsidecar/protocol"

// coverage says which later calls an approval of this one covers if it is remembered.
// The zero coverage is that of a call for which nothing is remembered, or looked up.
type coverage struct {
	// text is for the person.
	text string
	// values is a digest of the arguments that must be the same. It is empty if there are none.
	values []byte
}

func (x *execution) coverage() coverage {
	ruleAsks := x.ruling != nil && x.ruling.Verdict == protocol.VerdictAsk
	if ruleAsks || protocol.IsSharedThread(x.call.ThreadID) {
		return coverage{}
	}
	return coverage{text: "every call of " + x.tool.name}
}
