package document

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"
)

// maxRow bounds a row, in bytes. The library holds forty for each of its cells.
const maxRow = 1 << 20

// addCSV writes each row as a paragraph in which a value follows its column's name.
// The header is the first row that fills more than half of the usual width; what
// stands above it is a title. Once the names take too much room, the other rows are
// a table. From a row that is too long, the file is plain text.
func (o *outline) addCSV(source []byte) error {
	source, comma, width := csvDialect(source)
	var header []string
	asTable := false
	input := &io.LimitedReader{R: bytes.NewReader(source)}
	for rows := csvReader(input, comma); !o.stopped; {
		input.N = maxRow
		start := rows.InputOffset()
		row, err := rows.Read()
		switch {
		case input.N == 0:
			o.addPlain(source[start:])
			return nil
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case filled(row) == 0:
		case header == nil || o.roomForLabels(len(source)):
			o.record(header, row)
		case !asTable:
			asTable = true
			o.row(header)
			o.rule(len(header))
			fallthrough
		default:
			o.row(row)
		}
		if header == nil && width > 1 && 2*filled(row) > width {
			header = row
		}
	}
	return nil
}

func (o *outline) record(header, row []string) {
	for i, cell := range row {
		label := ""
		if i < len(header) {
			label = strings.TrimSpace(header[i])
		}
		if cell = strings.TrimSpace(cell); cell != "" {
			o.field(label, cell)
		}
	}
	o.breakLine(2)
}

func filled(row []string) (count int) {
	for _, cell := range row {
		if strings.TrimSpace(cell) != "" {
			count++
		}
	}
	return count
}

func csvReader(input io.Reader, comma rune) *csv.Reader {
	rows := csv.NewReader(input)
	rows.Comma, rows.LazyQuotes, rows.FieldsPerRecord, rows.TrimLeadingSpace = comma, true, -1, comma != '\t'
	return rows
}

// csvDialect returns the separator under which most of the first rows are equally
// wide, and the most values that such a row has. A wrong choice loses no word.
func csvDialect(source []byte) (rest []byte, comma rune, width int) {
	commas := "\t;,|" // in a tie, commas are more likely within values than the first two
	if line, after, _ := bytes.Cut(source, []byte("\n")); len(line) == 5 && bytes.HasPrefix(line, []byte("sep=")) {
		commas, source = string(line[4:]), after // Excel's own notice
	}
	comma, best := rune(commas[0]), 0
	for _, candidate := range commas {
		if alike, most := csvShape(csvReader(io.LimitReader(bytes.NewReader(source), 64<<10), candidate)); alike > best {
			comma, width, best = candidate, most, alike
		}
	}
	return source, comma, width
}

// csvShape returns how many of the first rows have the commonest width above one,
// and the most values in any of them.
func csvShape(rows *csv.Reader) (alike, most int) {
	byWidth := map[int]int{}
	for range 50 {
		row, err := rows.Read()
		if err != nil {
			break
		}
		if len(row) > 1 {
			byWidth[len(row)]++
			alike, most = max(alike, byWidth[len(row)]), max(most, filled(row))
		}
	}
	return alike, most
}
