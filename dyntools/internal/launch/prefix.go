package launch

import (
	"bytes"
	"os"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/mask"
)

// Prefix keeps the first bytes that a program writes to a stream.
type Prefix struct {
	Limit int
	Kept  []byte
}

func (p *Prefix) Write(written []byte) (int, error) {
	room := p.Limit - len(p.Kept)
	p.Kept = append(p.Kept, written[:min(len(written), room)]...)
	return len(written), nil
}

// String returns the text without the white space around it.
func (p *Prefix) String() string { return string(bytes.TrimSpace(p.Kept)) }

// MaskPassed returns a program's stderr without the values of the variables that were passed on to it.
func MaskPassed(stderr string, passed []string) string {
	var values mask.Set
	for _, name := range passed {
		values.Add(os.Getenv(name))
	}
	return values.Text(stderr)
}
