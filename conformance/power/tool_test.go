//go:build linux

package power

import (
	"context"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// arguments say which job a call is for.
type arguments struct {
	Job int `json:"job"`
	// Padding is how long the result is made. A long one spans pages of the database.
	Padding int `json:"padding"`
}

// toolNames are the tools of [session.tools]. Each has one effect, as its last step.
func toolNames() []string { return []string{"pay", "approve", "ask", "ask_resumable", "approve_ask"} }

func (s *session) tools() []*dyntools.Tool {
	return []*dyntools.Tool{
		dyntools.Func("pay", "Pays.", s.pay),
		dyntools.Func("approve", "Pays once approved.", s.pay, dyntools.Approval()),
		dyntools.Func("ask", "Asks, and pays.", s.askAndPay, dyntools.Asks()),
		dyntools.Func("ask_resumable", "Asks, and pays.", s.askAndPay, dyntools.Asks(), dyntools.Resumable()),
		dyntools.Func("approve_ask", "Asks once approved, and pays.", s.askAndPay,
			dyntools.Approval(), dyntools.Asks(), dyntools.Resumable()),
	}
}

// pay enters an effect in the host's ledger, which no cut can touch.
func (s *session) pay(_ context.Context, _ *dyntools.Call, args arguments) (string, error) {
	s.disk.whileOn(func() { s.host.noteEffect(args.Job) })
	return fmt.Sprintf("paid job %d%s.", args.Job, strings.Repeat("!", args.Padding)), nil
}

func (s *session) askAndPay(ctx context.Context, call *dyntools.Call, args arguments) (string, error) {
	answer, err := call.AskText(ctx, "To whom?")
	if err != nil {
		return "", err
	}
	if answer != payee(args.Job) {
		s.report.fault(wrongAnswer, "job %d got %q", args.Job, answer)
	}
	return s.pay(ctx, call, args)
}

// payee is the answer to a job's question.
func payee(job int) string { return fmt.Sprintf("payee %d", job) }
