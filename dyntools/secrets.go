package dyntools

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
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
)

// Secrets is a set of texts that are masked wherever they would get out: as they
// are, escaped for JSON or a URL, and in base64. The zero value is ready for use,
// a nil one masks nothing, and it is safe for concurrent use.
type Secrets struct {
	forms atomic.Pointer[[]string] // longest first

	adding sync.Mutex
	kept   []string       // the forms of those that were added
	lent   map[string]int // those of threads, with how many have each
}

// Add has a secret masked from now on.
func (s *Secrets) Add(secret string) {
	if secret = strings.TrimSpace(secret); s == nil || len(secret) < minSecret {
		return
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	if !slices.Contains(s.kept, secret) {
		s.kept = append(s.kept, spellings(secret)...)
		s.publish(slices.Concat(s.all(), spellings(secret)))
	}
}

// lend has a secret masked until each lending is taken back.
func (s *Secrets) lend(secret string) {
	if len(secret) < minSecret {
		return
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	if s.lent == nil {
		s.lent = map[string]int{}
	}
	if s.lent[secret]++; s.lent[secret] == 1 {
		s.publish(slices.Concat(s.all(), spellings(secret)))
	}
}

func (s *Secrets) takeBack(secrets []string) {
	if len(secrets) == 0 {
		return
	}
	s.adding.Lock()
	defer s.adding.Unlock()
	for _, secret := range secrets {
		if s.lent[secret]--; s.lent[secret] <= 0 {
			delete(s.lent, secret)
		}
	}
	forms := slices.Clone(s.kept)
	for secret := range s.lent {
		forms = append(forms, spellings(secret)...)
	}
	s.publish(forms)
}

func (s *Secrets) publish(forms []string) {
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	s.forms.Store(new(slices.Compact(forms)))
}

func (s *Secrets) all() []string {
	if s == nil {
		return nil
	}
	if forms := s.forms.Load(); forms != nil {
		return *forms
	}
	return nil
}

func spellings(secret string) []string {
	plain, _ := jsontext.AppendQuote(nil, secret) // both mend invalid UTF-8
	html, _ := json.Marshal(secret)
	forms := []string{secret, string(plain[1 : len(plain)-1]), string(html[1 : len(html)-1]), url.QueryEscape(secret), url.PathEscape(secret)}
	// Within other text, base64 spells it in three ways. Leave out the characters
	// at each end that depend on its neighbours.
	for shift := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString(append(make([]byte, shift), secret...))
			if core := encoded[(shift*8+5)/6 : (shift+len(secret))*8/6]; len(core) >= 2*minSecret {
				forms = append(forms, core)
			}
		}
	}
	return forms
}

// Mask returns text with "[masked]" in place of each secret.
func (s *Secrets) Mask(text string) string {
	var spans [][2]int
	for _, form := range s.all() {
		for from := 0; ; {
			at := strings.Index(text[from:], form)
			if at < 0 {
				break
			}
			spans, from = append(spans, [2]int{from + at, from + at + len(form)}), from+at+len(form)
		}
	}
	if spans == nil {
		return text
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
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
	if len(s.all()) == 0 || value == nil {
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
	forms := s.all()
	if len(forms) == 0 {
		return result
	}
	result.Structured, result.Content = s.maskJSON(result.Structured), slices.Clone(result.Content)
	for i := range result.Content {
		piece := &result.Content[i]
		if piece.spell(); piece.omitted == 0 {
			piece.Text = s.Mask(piece.Text)
			continue
		}
		// A capture has dropped its middle, perhaps from within a secret.
		half := len(piece.Text) / 2
		head, tail := s.Mask(piece.Text[:half]), s.Mask(piece.Text[half:])
		piece.Text = head[:max(len(head)-len(forms[0]), 0)] + tail[min(len(forms[0]), len(tail)):]
		piece.omitted += int64(len(head) + len(tail) - len(piece.Text))
	}
	return result
}

func (s *Secrets) maskQuestion(q persist.Question) persist.Question {
	q.Title, q.Body, q.Schema, q.Choices = s.Mask(q.Title), s.Mask(q.Body), s.maskJSON(q.Schema), slices.Clone(q.Choices)
	for i, choice := range q.Choices {
		q.Choices[i] = s.Mask(choice)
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
