package dyntools

import (
	"bytes"
	"context"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/kept"
	"github.com/toolsidecar/toolsidecar/persist"
)

// OutputPiece is the end of a kept output, without colour codes, and safe to show to a person.
type OutputPiece struct {
	// Lines are whole lines. Rest is a last line that has no end yet, and the next piece has it again.
	Lines, Rest string
	// Skipped is true if there was too much, so that Lines start later than was asked for.
	Skipped bool
	// Next is the byte at which the next piece starts.
	Next int64
}

// OutputSince returns what a job or a kept output has past a byte, or the last limit bytes of that. It
// suits a reader that polls, and its cost does not grow with the output. It fails as [Runtime.CopyOutput] does.
func (rt *Runtime) OutputSince(ctx context.Context, id string, at, limit int64) (OutputPiece, error) {
	_, text, err := rt.openOutput(ctx, persist.FindOutput{ID: id})
	if err != nil {
		return OutputPiece{}, err
	}
	defer text.Close()
	from := max(at, text.Size()-limit, 0)
	var buffer bytes.Buffer
	if err := text.CopyFrom(&buffer, from); err != nil {
		return OutputPiece{}, err
	}
	raw := buffer.Bytes()
	skipped := from > max(at, 0)
	if first := bytes.IndexByte(raw, '\n'); skipped && first < len(raw)/2 {
		raw = raw[first+1:] // The cut may have split a colour code.
	}
	end := bytes.LastIndexByte(raw, '\n') + 1
	return OutputPiece{
		Lines:   plainOutput(raw[:end]),
		Rest:    plainOutput(raw[end:]),
		Skipped: skipped,
		Next:    text.Size() - int64(len(raw)-end),
	}, nil
}

func plainOutput(raw []byte) string {
	var plain strings.Builder
	_, _ = (&kept.TerminalWriter{To: &plain}).Write(raw) // A builder takes all.
	return plain.String()
}
