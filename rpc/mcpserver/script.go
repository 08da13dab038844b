package mcpserver

import (
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// script is the latest of Codex's code-mode scripts that was given a stored outcome.
// If it is interrupted, the model sees none of its output.
type script struct {
	id       string
	receipts []dyntools.Receipt
}

// script returns the id of the script that made a call, or "".
func (m meta) script() string {
	if !strings.HasPrefix(m.CallID.value, "exec-") {
		return ""
	}
	return m.ItemID.value
}

func (s *script) remember(id string, receipt dyntools.Receipt) {
	if id == "" || !receipt.Needed() {
		return
	}
	if id != s.id {
		*s = script{id: id}
	}
	s.receipts = append(s.receipts, receipt)
}

// retract makes the outcomes undelivered that a script had before one of its calls
// was cancelled.
func (s *script) retract(id string) {
	if id != s.id {
		return
	}
	for _, receipt := range s.receipts {
		receipt.Retract()
	}
	*s = script{}
}
