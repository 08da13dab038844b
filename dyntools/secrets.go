package dyntools

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Secrets is a set of texts that are masked wherever they would get out: as they
// are, escaped for JSON or a URL, and in base64. The zero value is ready for use,
// a nil one masks nothing, and it is safe for concurrent use.
type Secrets mask.Set

func (s *Secrets) set() *mask.Set { return (*mask.Set)(s) }

// Add has a secret masked from now on.
func (s *Secrets) Add(secret string) { s.set().Add(secret) }

// Rotate is Add for a secret that is replaced from time to time, such as a token.
// It stays masked until its source has had 32 others since it was last given.
func (s *Secrets) Rotate(source, secret string) { s.set().Rotate(source, secret) }

// Mask returns text with "[masked]" in place of each secret.
func (s *Secrets) Mask(text string) string { return s.set().Text(text) }

// Writer returns a writer that masks each write on its own, as suits a log.
func (s *Secrets) Writer(to io.Writer) io.Writer { return s.set().Writer(to) }

func (s *Secrets) maskResult(result Result) Result {
	longest := s.set().Longest()
	if longest == 0 {
		return result
	}
	if result.vetted == nil || !slices.Contains(result.vetted, string(result.Structured)) {
		result.Structured = s.set().JSON(result.Structured)
	}
	result.Content = slices.Clone(result.Content)
	for i := range result.Content {
		piece := &result.Content[i]
		piece.toText()
		switch {
		case piece.isFile(), piece.Data != nil && strings.Contains(piece.MediaType, "+xml"): // An SVG is text.
			piece.Data = s.maskData(piece.Data)
		case slices.Contains(result.vetted, piece.Text):
		case piece.omitted == 0:
			piece.Text = s.Mask(piece.Text)
		default: // A capture has dropped its middle, perhaps from within a secret.
			half := len(piece.Text) / 2
			head := s.Mask(piece.Text[:half])
			tail := s.Mask(piece.Text[half:])
			piece.Text = head[:max(len(head)-longest, 0)] + tail[min(longest, len(tail)):]
			piece.omitted += int64(len(head) + len(tail) - len(piece.Text))
		}
	}
	return result
}

// maskData masks a file of any kind, since it may well be text.
func (s *Secrets) maskData(data []byte) []byte {
	if s.set().Longest() == 0 {
		return data
	}
	return []byte(s.Mask(string(data)))
}

// hiddenNotice comes after masking, so that it cannot be masked itself. An agent
// that opens a hand-off link can make any text a secret.
const hiddenNotice = "Part of this is hidden: " + mask.Placeholder + " stands for text that equals a secret, " +
	"and the tool has the real text. Refuse unless you expect a secret there."

// fitToShow masks a question's secrets, and escapes its control characters.
func (s *Secrets) fitToShow(q persist.Question) persist.Question {
	q.Title = s.printable(q.Title)
	q.Body = s.printable(q.Body)
	q.Schema = s.set().JSON(q.Schema)
	q.Choices = s.allPrintable(q.Choices)
	if q.Approval != nil { // The body has each of these parts too.
		approval := *q.Approval
		approval.Covers = s.printable(approval.Covers)
		approval.Preview = s.printable(approval.Preview)
		approval.Folders = s.allPrintable(approval.Folders)
		approval.Notes = s.allPrintable(approval.Notes)
		q.Approval = &approval
	}
	// Some of it may have been masked before it came here.
	texts := append([]string{q.Title, q.Body, string(q.Schema)}, q.Choices...)
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, mask.Placeholder) }) {
		q.Body = strings.TrimSpace(hiddenNotice + "\n" + q.Body)
		if q.Approval != nil {
			q.Approval.Notes = slices.Insert(q.Approval.Notes, 0, hiddenNotice)
		}
	}
	return q
}

func (s *Secrets) printable(text string) string { return protocol.Printable(s.Mask(text)) }

func (s *Secrets) allPrintable(texts []string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = s.printable(text)
	}
	return texts
}

// ThreadSecrets names the secrets of thread/declare that the tool reads with
// [Call.Secrets]. For a call that has any, they stand in for the connection that
// the tool [Uses], which is then not checked.
func ThreadSecrets(names ...string) Option {
	return func(t *Tool) { t.secretNames = slices.Clone(names) }
}

// Secrets returns those of the tool's [ThreadSecrets] that the thread had when the
// call began, or nil. A call that began with some never runs without: after a
// restart it waits until the thread is declared with them again.
func (c *Call) Secrets() map[string]string {
	if c.execution == nil {
		return nil
	}
	return maps.Clone(c.execution.secrets)
}

// unusedSecrets warns of names that no tool reads: after a slip of the pen, the
// thread would use the configured credentials.
func unusedSecrets(tools snapshot, declared map[string]string) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if !slices.ContainsFunc(tools.Sorted(), func(t *Tool) bool { return slices.Contains(t.secretNames, name) }) {
			warnings = append(warnings, fmt.Sprintf("no tool reads the secret %.80q", name))
		}
	}
	return warnings
}

// bringsSecrets reports whether the call runs with its thread's secrets.
func (x *execution) bringsSecrets() bool { return x.tool.secretNames != nil && x.stored.OwnSecrets }

// awaitSecrets holds back a call that was begun with secrets which this process
// has not been told. Like one that waits on a person, it holds no slot, expires,
// and is detached at the end of input.
func (x *execution) awaitSecrets() error {
	if !x.bringsSecrets() || x.secrets != nil {
		return nil
	}
	expired := time.After(x.rt.options.QuestionExpiry)
	announce := sync.OnceFunc(func() { x.progress("Waiting until the host declares the thread's secrets again.") })
	for {
		var changed <-chan struct{}
		x.secrets, changed = x.rt.secrets.Take(x.live.Current().ThreadID, x.tool.secretNames)
		if x.secrets != nil {
			return nil
		}
		x.live.Pause(changed)
		announce()
		select {
		case <-changed:
		case <-x.ctx.Done():
			return x.ctx.Err()
		case <-x.tools.Generation().Replaced():
			return engine.ErrOutdated
		case <-expired:
			const text = "The call did not run: it was begun with the thread's own secrets, " +
				"and they were not declared again."
			return &failure{state: protocol.CallCancelled, text: text}
		}
	}
}
