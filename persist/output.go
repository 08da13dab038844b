package persist

import (
	"context"
	"io"
)

// Outputs keep the long texts of calls. An output has a record, which commands write and
// read, and a text. The text is a row of parts, so that it can lose its middle while it grows.
// One process at a time writes an output, and any may read it meanwhile. The methods are
// safe for concurrent use, and do not wait for a [Queue].
type Outputs interface {
	// HoldOutputs keeps a sweep from removing parts whose output has no record yet.
	HoldOutputs() (release func(), err error)
	// AppendOutput adds to a part, and makes it if there is none. Each write can be read at once.
	AppendOutput(id string, start OutputPlace) (io.WriteCloser, error)
	// RemoveOutputPart removes a part. Whoever has it open can go on reading.
	RemoveOutputPart(id string, start OutputPlace) error
	// OpenOutput returns the parts of an output in order, as large as they are now. An id that
	// names no output has none. The caller closes each.
	OpenOutput(id string) ([]OutputPart, error)
	// SweepOutputs removes the parts that belong to no record. It may leave them to a later
	// sweep if there is a hold.
	SweepOutputs(context.Context) error
}

// OutputPlace is a place in the whole text of an output.
type OutputPlace struct {
	// Bytes and Newlines count what comes before it.
	Bytes, Newlines int64
}

// OutputPart is a stretch of an output's text.
type OutputPart struct {
	Start OutputPlace
	Size  int64
	io.ReaderAt
	io.Closer
}

// Output is the record of a kept output.
type Output struct {
	ID, ThreadID, Tool string
	// Size is that of the whole text, and Stored that of its parts. Both lag while it grows.
	Size, Stored int64
	// Growing says that the process which saved it may add to it. That ends if the process dies.
	Growing bool
	// Shared says that its call is a job, or may become one. If its process dies while it
	// grows, a shared output stays, and any other is pruned: nobody has been told its id.
	Shared bool
	// Listed says that it may be found as its thread's latest. So may a job's, unless an
	// interrupt has stopped the job.
	Listed bool
	// Removed says that its parts have made room for others.
	Removed bool
}

// SaveOutput stores an output's record, and starts its retention anew. It then removes the
// parts of the oldest outputs, of any agent, until all together have at most Total bytes.
// It spares the output itself, and those that are growing.
type SaveOutput struct {
	command
	Output Output
	Total  int64
}

// DropOutput removes an output's record and its parts.
type DropOutput struct {
	command
	ID string
}

// FindOutput reads an output's record. A job that has stored no output has an empty one.
type FindOutput struct {
	command
	// ID, if it is empty, stands for the output of ThreadID that began or ended last. A fork or
	// a sub-agent that has none takes its source's.
	ID string
	// ThreadID, unless it is empty, hides the outputs of other lineages.
	ThreadID string

	Output Output
	Found  bool
}
