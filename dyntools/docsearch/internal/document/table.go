package document

import (
	"strings"

	"golang.org/x/net/html/atom"
)

// rule ends the header of a table in Markdown's form. Each passage that is cut from
// such a table repeats its header.
func (o *outline) rule(columns int) {
	o.text.WriteString(strings.Repeat("|---", columns) + "|\n")
}

// row writes a line of a table in Markdown's form.
func (o *outline) row(cells []string) {
	for _, cell := range cells {
		o.text.WriteString("| " + oneLine(cell) + " ")
	}
	o.text.WriteString("|")
	o.breakLine(1)
}

// htmlTable is the state of reading a table. One that begins with a header cell is
// written in Markdown's form. Any other may only lay out the page, and is plain text.
type htmlTable struct {
	begun      bool // a cell has been read
	hasHeader  bool // the first cell was a header cell
	cells      int  // of the row being read
	pastHeader bool // a cell has come that is not the header's
}

// inRow reports whether a row in Markdown's form is being written, which is one line.
func (t htmlTable) inRow() bool { return t.cells > 0 }

func (p *page) openCell(name atom.Atom) {
	t := &p.table
	if !t.begun {
		t.begun = true
		t.hasHeader = name == atom.Th
	}
	p.words([]byte(" "))
	if t.hasHeader {
		p.text.WriteString("| ")
		t.cells++
		t.pastHeader = t.pastHeader || name == atom.Td
	}
}

func (p *page) endRow() {
	t := &p.table
	if !t.inRow() {
		return
	}
	p.space()
	p.text.WriteString("|\n")
	if !t.pastHeader {
		p.rule(t.cells)
	}
	t.cells = 0
	t.pastHeader = true
}
