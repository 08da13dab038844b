package kept

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/toolsidecar/toolsidecar/persist"
)

// readSize is how many bytes are read from a part at a time.
const readSize = 64 << 10

// Text is a kept output as it was when it was opened. It may lack its middle.
type Text struct{ parts []persist.OutputPart }

// Open returns an empty text if there is no such output. The caller closes it.
func Open(store persist.Outputs, id string) (*Text, error) {
	parts, err := store.OpenOutput(id)
	return &Text{parts: parts}, err
}

// Close closes the parts.
func (t *Text) Close() {
	for _, part := range t.parts {
		_ = part.Close()
	}
}

// Size returns how many bytes the text has, with those that its middle has lost.
func (t *Text) Size() int64 {
	if len(t.parts) == 0 {
		return 0
	}
	last := t.parts[len(t.parts)-1]
	return last.Start.Bytes + last.Size
}

// Stored returns how many of those bytes can be read.
func (t *Text) Stored() (size int64) {
	for _, part := range t.parts {
		size += part.Size
	}
	return size
}

// endPlace returns the place after the last byte.
func (t *Text) endPlace() (end persist.OutputPlace, err error) {
	if len(t.parts) == 0 {
		return end, nil
	}
	last := t.parts[len(t.parts)-1]
	end = persist.OutputPlace{Bytes: t.Size(), Newlines: last.Start.Newlines}
	err = readPart(last, func(chunk []byte) error {
		end.Newlines += countNewlines(chunk)
		return nil
	})
	return end, err
}

// lineCount counts a last line that has no newline too.
func (t *Text) lineCount() (int64, error) {
	end, err := t.endPlace()
	var last bytes.Buffer
	if err := errors.Join(err, t.CopyFrom(&last, max(end.Bytes-1, 0))); err != nil {
		return 0, err
	}
	if last.Len() > 0 && last.String() != "\n" {
		return end.Newlines + 1, nil
	}
	return end.Newlines, nil
}

// readPart hands a part to take in chunks, until take fails.
func readPart(part persist.OutputPart, take func([]byte) error) error {
	buffer := make([]byte, min(readSize, part.Size))
	for at := int64(0); at < part.Size; at += readSize {
		chunk := buffer[:min(readSize, part.Size-at)]
		if n, err := part.ReadAt(chunk, at); n < len(chunk) {
			return err
		}
		if err := take(chunk); err != nil {
			return err
		}
	}
	return nil
}

// CopyFrom writes the text from a byte on. A line of its own stands for what was not kept.
func (t *Text) CopyFrom(to io.Writer, at int64) error {
	for _, part := range t.parts {
		if at < part.Start.Bytes {
			if _, err := fmt.Fprintf(to, "\n%s\n", gapMark(part.Start.Bytes-at, part.Start)); err != nil {
				return err
			}
			at = part.Start.Bytes
		}
		if skipped := at - part.Start.Bytes; skipped < part.Size {
			if _, err := io.Copy(to, io.NewSectionReader(part, skipped, part.Size-skipped)); err != nil {
				return err
			}
			at += part.Size - skipped
		}
	}
	return nil
}

func gapMark(size int64, next persist.OutputPlace) string {
	return fmt.Sprintf("[... %d bytes were not kept; the text goes on in line %d ...]", size, next.Newlines+1)
}

// End returns at most the last size bytes as plain text. It begins with a whole line, unless
// the last line is long.
func (t *Text) End(size int, mask func(string) string) (string, error) {
	const extra = 4 << 10 // Colour codes take room, and a cut must not split one.
	from := max(t.Size()-int64(size)-extra, 0)
	var raw bytes.Buffer
	if err := t.CopyFrom(&raw, from); err != nil {
		return "", err
	}
	text := []byte(mask(plainText(raw.Bytes())))
	if len(text) <= size && from == 0 {
		return string(text), nil
	}
	text = lastBytes(text, size)
	if at := bytes.IndexByte(text, '\n'); at >= 0 && at < len(text)/2 {
		text = text[at+1:]
	}
	return string(text), nil
}
