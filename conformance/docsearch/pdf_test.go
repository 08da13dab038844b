//go:build unix

package docsearch

import (
	"fmt"
	"os"
	"testing"
)

// The first file's table says that its catalogue is stored within itself. The
// library follows that until its stack is full, which ends a Go process.
func TestPDFCannotEndTheSidecar(t *testing.T) {
	t.Parallel()
	const head, table = "%PDF-1.5\n", "\x00\x00\x00\x02\x01\x00\x01\x09\x00"
	m := newMachine(t, "source = 'docs'")
	m.write("docs/circular.pdf", fmt.Sprintf("%s2 0 obj\n<< /Type /XRef /Size 3 /W [1 1 1] /Root 1 0 R /Length %d >>\nstream\n%s\nendstream\nendobj\nstartxref\n%d\n%%%%EOF\n",
		head, len(table), table, len(head)))
	sound, err := os.ReadFile("../../dyntools/docsearch/internal/document/testdata/chromium.pdf")
	check(t, err)
	m.write("docs/sound.pdf", string(sound))
	h := m.serve()
	h.completes("1 new or changed", `"circular.pdf" (the PDF cannot be read: its reader ended with exit status 2)`)
	h.finds("документ", "sound.pdf")
}
