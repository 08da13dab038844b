package dyntools

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/persist"
)

const (
	masked = "[masked]"
	// A text shorter than minSecret is not masked: it would hide ordinary words,
	// and give itself away by that.
	minSecret = 4
	// maxRotated is how many of a source's latest secrets stay masked.
	maxRotated = 32
)

// Secrets is a set of texts that are masked wherever they would get out: as they
// are, escaped for JSON or a URL, and in base64. The zero value is ready for use,
// a nil one masks nothing, and it is safe for concurrent use.
type Secrets struct {
	index atomic.Pointer[formIndex] // nil after a change, until it is needed

	mu      sync.Mutex
	held    map[string]*heldSecret
	rotated map[string][]string // by source, the latest last
}

type heldSecret struct {
	forms   []string
	holders int64
}

// Add has a secret masked from now on.
func (s *Secrets) Add(secret string) {
	if secret = strings.TrimSpace(secret); s == nil || len(secret) < minSecret {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holdLocked(secret)
}

// Rotate is Add for a secret that is replaced from time to time, such as a token.
// It stays masked until its source has had 32 others since it was last given.
func (s *Secrets) Rotate(source, secret string) {
	if secret = strings.TrimSpace(secret); s == nil || len(secret) < minSecret {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holdLocked(secret)
	latest := s.rotated[source]
	latest = append(latest, secret)
	if at := slices.Index(latest, secret); at < len(latest)-1 {
		s.releaseLocked(secret)
		latest = slices.Delete(latest, at, at+1)
	} else if len(latest) > maxRotated {
		s.releaseLocked(latest[0])
		latest = slices.Delete(latest, 0, 1)
	}
	s.rotated[source] = latest
}

// takeBack undoes one Add of each secret.
func (s *Secrets) takeBack(secrets []string) {
	for _, secret := range secrets {
		s.mu.Lock()
		s.releaseLocked(secret)
		s.mu.Unlock()
	}
}

func (s *Secrets) holdLocked(secret string) {
	if s.held == nil {
		s.held, s.rotated = map[string]*heldSecret{}, map[string][]string{}
	}
	held := s.held[secret]
	if held == nil {
		held = &heldSecret{forms: spellings(secret)}
		s.held[secret] = held
		s.index.Store(nil)
	}
	held.holders++
}

func (s *Secrets) releaseLocked(secret string) {
	held := s.held[secret]
	if held == nil { // it is too short
		return
	}
	if held.holders--; held.holders == 0 {
		delete(s.held, secret)
		s.index.Store(nil)
	}
}

// forms returns nil if there is no secret.
func (s *Secrets) forms() *formIndex {
	if s == nil {
		return nil
	}
	index := s.index.Load()
	if index == nil {
		index = s.reindex()
	}
	if index.longest == 0 {
		return nil
	}
	return index
}

func (s *Secrets) reindex() *formIndex {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := s.index.Load()
	if index == nil {
		index = &formIndex{byEnding: map[string][]string{}}
		for _, held := range s.held {
			index.add(held.forms)
		}
		s.index.Store(index)
	}
	return index
}

// Mask returns text with "[masked]" in place of each secret.
func (s *Secrets) Mask(text string) string {
	spans := s.forms().find(text)
	if spans == nil {
		return text
	}
	var out strings.Builder
	end := 0
	for _, span := range spans {
		if span[0] >= end { // else it overlaps the one before
			out.WriteString(text[end:span[0]])
			out.WriteString(masked)
		}
		end = max(end, span[1])
	}
	return out.String() + text[end:]
}

// maskJSON masks the names, strings and numbers of a value, however they are
// escaped. It returns value itself if it holds no secret.
func (s *Secrets) maskJSON(value json.RawMessage) json.RawMessage {
	if s.forms() == nil || value == nil {
		return value
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var out []byte
	copied := 0
	for {
		before := int(decoder.InputOffset())
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return json.RawMessage(s.Mask(string(value)))
		}
		if kind := token.Kind(); kind != '"' && kind != '0' {
			continue
		}
		text := token.String()
		if safe := s.Mask(text); safe != text {
			start := len(value) - len(bytes.TrimLeft(value[before:], ",: \t\r\n"))
			out, _ = jsontext.AppendQuote(append(out, value[copied:start]...), safe)
			copied = int(decoder.InputOffset())
		}
	}
	if out == nil {
		return value
	}
	return append(out, value[copied:]...)
}

func (s *Secrets) maskResult(result Result) Result {
	forms := s.forms()
	if forms == nil {
		return result
	}
	if result.vetted == nil || !slices.Contains(result.vetted, string(result.Structured)) {
		result.Structured = s.maskJSON(result.Structured)
	}
	result.Content = slices.Clone(result.Content)
	for i := range result.Content {
		piece := &result.Content[i]
		if piece.spell(); slices.Contains(result.vetted, piece.Text) {
			continue
		} else if piece.omitted == 0 {
			piece.Text = s.Mask(piece.Text)
			continue
		}
		// A capture has dropped its middle, perhaps from within a secret.
		half := len(piece.Text) / 2
		head, tail := s.Mask(piece.Text[:half]), s.Mask(piece.Text[half:])
		piece.Text = head[:max(len(head)-forms.longest, 0)] + tail[min(forms.longest, len(tail)):]
		piece.omitted += int64(len(head) + len(tail) - len(piece.Text))
	}
	return result
}

// hiddenNotice comes after masking, so that it cannot be masked itself. An agent
// that opens a hand-off link can make any text a secret.
const hiddenNotice = "Part of this is hidden: " + masked + " stands for text that equals a secret, and the tool has the real text. " +
	"Refuse unless you expect a secret there."

func (s *Secrets) maskQuestion(q persist.Question) persist.Question {
	q.Title, q.Body, q.Schema, q.Choices = s.Mask(q.Title), s.Mask(q.Body), s.maskJSON(q.Schema), slices.Clone(q.Choices)
	for i, choice := range q.Choices {
		q.Choices[i] = s.Mask(choice)
	}
	// Some of it was masked before it came here.
	if slices.ContainsFunc(append([]string{q.Title, q.Body, string(q.Schema)}, q.Choices...), func(text string) bool { return strings.Contains(text, masked) }) {
		q.Body = strings.TrimSpace(hiddenNotice + "\n" + q.Body)
	}
	return q
}

// Writer returns a writer that masks each write on its own, as suits a log.
func (s *Secrets) Writer(to io.Writer) io.Writer { return maskedWriter{s, to} }

type maskedWriter struct {
	secrets *Secrets
	to      io.Writer
}

func (w maskedWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, w.secrets.Mask(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
