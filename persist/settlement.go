package persist

import (
	"errors"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Settlements takes notices of cancellations that may not have been written. It
// returns those whose questions are no longer open, as the file has them.
func (tx *Tx) Settlements(notices []protocol.Settled) ([]protocol.Settled, error) {
	var settled []protocol.Settled
	for _, notice := range notices {
		asked, err := tx.find(protocol.ResolveParams{ID: notice.ID})
		switch {
		case errors.Is(err, protocol.NotFound): // It has been pruned.
		case passing(err):
			return nil, err
		case err != nil || asked.Open():
			continue
		case asked.Answer != nil: // Another process answered it first.
			notice.Outcome = protocol.Accepted
			notice.Reason = ""
		default:
			notice.Reason = asked.Reason
		}
		settled = append(settled, notice)
	}
	return settled, nil
}
