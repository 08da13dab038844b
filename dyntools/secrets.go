package dyntools

import (
	"io"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
	"github.com/toolsidecar/toolsidecar/persist"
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

// hiddenNotice comes after masking, so that it cannot be masked itself. An agent
// that opens a hand-off link can make any text a secret.
const hiddenNotice = "Part of this is hidden: " + mask.Placeholder + " stands for text that equals a secret, " +
	"and the tool has the real text. Refuse unless you expect a secret there."

func (s *Secrets) maskQuestion(q persist.Question) persist.Question {
	q.Title = s.Mask(q.Title)
	q.Body = s.Mask(q.Body)
	q.Schema = s.set().JSON(q.Schema)
	q.Choices = slices.Clone(q.Choices)
	for i, choice := range q.Choices {
		q.Choices[i] = s.Mask(choice)
	}
	// Some of it may have been masked before it came here.
	texts := append([]string{q.Title, q.Body, string(q.Schema)}, q.Choices...)
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, mask.Placeholder) }) {
		q.Body = strings.TrimSpace(hiddenNotice + "\n" + q.Body)
	}
	return q
}
