package dyntools

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/engine"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/registry"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const defaultOutputLimit = 1 << 20

// shaper turns results, errors and records into outcomes that Codex can carry: masked,
// and within the output limit. It has no state of its own.
type shaper struct {
	secrets *Secrets
	limit   int
	blobs   persist.Blobs
	tools   *registry.Registry[*Tool]
}

func (s shaper) shape(result Result) engine.Outcome {
	o, _ := s.fit(s.secrets.maskResult(result))
	return o
}

// cuts say what of a result the model does not get in full.
type cuts struct{ output, stderr bool }

// fit is shape for a result that is masked.
func (s shaper) fit(result Result) (o engine.Outcome, cut cuts) {
	if result.Structured != nil {
		value := jsontext.Value(result.Structured).Clone()
		if err := value.Compact(jsontext.AllowInvalidUTF8(false)); err != nil {
			return s.shape(Failure("The tool ran, but its result is not valid JSON: %v", err)), cuts{}
		}
		result.Structured = []byte(value)
	}
	if len(result.Structured) > s.limit {
		if len(result.Content) == 0 {
			result.Content = []Content{{Text: string(result.Structured)}}
		}
		result.Structured = nil
	}
	var stderr string
	if last := len(result.Content) - 1; result.hasStderr() {
		stderr, cut.stderr = s.shorten(result.Content[last])
		result.Content = result.Content[:last]
	}
	items, err := s.items(result.Content, result.Failed, &cut)
	if err != nil {
		return s.shape(Failure("The tool ran, but %v.", err)), cuts{}
	}
	o = engine.Outcome{State: protocol.CallCompleted}
	o.Result = persist.Result{Items: items, Structured: result.Structured, Success: !result.Failed}
	if result.Failed {
		o.State = protocol.CallFailed
		o.Result.Own = result.own && result.Structured != nil
		if o.Result.Size() == 0 {
			o.Result.Items = []protocol.ContentItem{protocol.TextItem("The tool failed, and gave no reason.")}
		}
	} else if result.Structured == nil {
		o.Result.Items, o.Result.Margins = addNotes(items, result.ifEmpty, stderr)
	}
	return o, cut
}

// items maps content, and notes in cut if it cuts any. The texts of a failure become one,
// since it is one message, and so do texts that are over the limit together.
func (s shaper) items(content []Content, failed bool, cut *cuts) ([]protocol.ContentItem, error) {
	items := make([]protocol.ContentItem, len(content))
	var texts, size int
	for i, piece := range content {
		item, err := itemOf(&piece)
		if err != nil && !failed {
			return nil, err
		} else if err != nil {
			piece = Content{Text: fmt.Sprintf("[%v]", err)}
		}
		if item.Type == "" {
			text, shortened := s.shorten(piece)
			cut.output = cut.output || shortened
			item = protocol.TextItem(text)
			texts++
			size += len(text)
		}
		items[i] = item
	}
	if texts < 2 || !failed && size <= s.limit {
		return items, nil
	}
	joined, shortened := s.join(content, items)
	cut.output = cut.output || shortened
	media := slices.DeleteFunc(items, func(item protocol.ContentItem) bool { return item.Text != nil })
	return slices.Insert(media, 0, protocol.TextItem(joined)), nil
}

// join makes one text of the pieces that items has as texts. It cuts their middle only once,
// so that the note gives the true count. Labels, and ends that are short already, take no room.
func (s shaper) join(content []Content, items []protocol.ContentItem) (text string, shortened bool) {
	var texts []string
	var omitted int64
	for i, piece := range content {
		if items[i].Text == nil {
			continue
		}
		piece.toText()
		text := *items[i].Text
		switch {
		case piece.role == asLabel && len(text) < s.limit, piece.keepEnd > 0:
			s.limit += len(text) + len("\n")
		case piece.Data == nil:
			text = piece.Text
			omitted += piece.omitted
		}
		texts = append(texts, text)
	}
	return s.shorten(Content{Text: strings.Join(texts, "\n"), omitted: omitted})
}

// toText puts into Text whatever of a piece is sent as text.
func (c *Content) toText() {
	switch {
	case c.Data == nil:
		c.Text = cmp.Or(c.Text, c.URI)
	case isText(c.MediaType):
		c.Text = string(c.Data)
		c.Data = nil
	default:
		return
	}
	c.URI = ""
}

// isFile reports whether a piece is data that is not text, an image or a sound.
func (c Content) isFile() bool {
	if len(c.Data) == 0 || isText(c.MediaType) {
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(c.MediaType)
	return !strings.HasPrefix(mediaType, "image/") && !strings.HasPrefix(mediaType, "audio/")
}

// isRareMedia reports whether a piece is an image or a sound in a format that Codex drops.
func (c Content) isRareMedia() bool {
	if len(c.Data) == 0 || isText(c.MediaType) {
		return false
	}
	mediaType, _, _ := mime.ParseMediaType(c.MediaType)
	family, format, _ := strings.Cut(mediaType, "/")
	if family == "audio" {
		return !slices.Contains(strings.Fields("wav x-wav wave mpeg mp3 mp4 m4a x-m4a webm ogg"), format)
	}
	common := strings.Fields("png jpeg jpg gif webp")
	found, isImage := strings.CutPrefix(http.DetectContentType(c.Data), "image/")
	if isImage { // Codex goes by the bytes.
		format = found
	}
	return !slices.Contains(common, format)
}

// filename returns a plain name for the file of a piece, from its URI or else its type.
func (c Content) filename() string {
	address, err := url.Parse(c.URI)
	if err == nil && path.Ext(address.Path) != "" {
		plain := func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
				return r
			}
			return '_'
		}
		if name := strings.Map(plain, path.Base(address.Path)); len(name) <= 100 && name[0] != '.' {
			return name
		}
	}
	extensions, _ := mime.ExtensionsByType(c.MediaType) // An unknown type has none.
	return "content" + cmp.Or(append(extensions, ".bin")...)
}

func isText(mediaType string) bool {
	mediaType, _, _ = mime.ParseMediaType(mediaType)
	return strings.HasPrefix(mediaType, "text/") || mediaType == "application/json"
}

// itemOf returns the item of an image or a sound. For any other piece it
// returns no item, and leaves in piece the text to send.
func itemOf(piece *Content) (protocol.ContentItem, error) {
	piece.toText()
	if piece.Data == nil {
		return protocol.ContentItem{}, nil
	}
	mediaType, _, _ := mime.ParseMediaType(piece.MediaType)
	switch family, _, _ := strings.Cut(mediaType, "/"); {
	case len(piece.Data) == 0:
		return protocol.ContentItem{}, fmt.Errorf("its content of the type %q is empty", piece.MediaType)
	case family == "image":
		return protocol.ContentItem{Type: protocol.InputImage, ImageURL: protocol.DataURL(mediaType, piece.Data)}, nil
	case family == "audio":
		return protocol.ContentItem{Type: protocol.InputAudio, AudioURL: protocol.DataURL(mediaType, piece.Data)}, nil
	}
	const unfit = "its content of the type %q is not text, an image or audio, so a result cannot carry it"
	return protocol.ContentItem{}, fmt.Errorf(unfit, piece.MediaType)
}

// cut returns a piece's text as valid UTF-8, within the output limit.
func (s shaper) cut(piece Content) string {
	text, _ := s.shorten(piece)
	return text
}

// shorten is cut, and reports whether it has left anything out.
func (s shaper) shorten(piece Content) (text string, shortened bool) {
	text = piece.Text
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	head := s.limit / 2
	tail := s.limit - head
	if piece.keepEnd > 0 {
		head = 0
		tail = min(piece.keepEnd, tail)
	}
	if len(text) <= head+tail && piece.omitted == 0 {
		return text, false
	}
	head = min(head, len(text)/2)
	tail = max(len(text)-tail, head)
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	note := fmt.Sprintf("[... %d bytes cut ...]\n", int64(tail-head)+piece.omitted)
	if head > 0 {
		note = "\n" + note
	}
	return text[:head] + note + text[tail:], true
}
