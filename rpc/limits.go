package rpc

import "cmp"

// Limits bound what a door takes in. A field that is not positive takes its default.
type Limits struct {
	// Line is the longest line, in bytes. The default is 64 MiB.
	Line int
	// Depth is how deeply a line may nest. The default is 256, and JSON deeper than
	// 10,000 is never read.
	Depth int
	// QueuedCalls and QueuedBytes say how much may wait for a work slot or for the
	// host. The defaults are 4,096 and 256 MiB.
	QueuedCalls, QueuedBytes int
}

// WithDefaults returns the limits that apply.
func (l Limits) WithDefaults() Limits {
	return Limits{
		Line:        cmp.Or(max(l.Line, 0), 64<<20),
		Depth:       min(cmp.Or(max(l.Depth, 0), 256), 10_000),
		QueuedCalls: cmp.Or(max(l.QueuedCalls, 0), 4096),
		QueuedBytes: cmp.Or(max(l.QueuedBytes, 0), 256<<20),
	}
}
