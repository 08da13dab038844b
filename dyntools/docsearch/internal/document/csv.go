package document

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"strings"
)

// maxRow bounds a row, in bytes. encoding/csv takes forty bytes of memory for each cell.
const maxRow = 1 << 20

// addCSV writes each row as a paragraph in which each value follows its column's name. The
// header is the first row that fills more than half of the usual width. Rows above it are
// taken for a title.
//
// Once the repeated names take too much room, the remaining rows are written as a table. If a
// row is longer than maxRow, the rest of the file is read as plain text.
func (o *outline) addCSV(source []byte) error {
	source, comma, width := csvDialect(source)
	var header []string
	asTable := false
	input := &io.LimitedReader{R: bytes.NewReader(source)}
	rows := csvReader(input, comma)
	for !o.stopped {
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
		cell = strings.TrimSpace(cell)
		if cell != "" {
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
	rows.Comma = comma
	rows.LazyQuotes = true
	rows.FieldsPerRecord = -1
	rows.TrimLeadingSpace = comma != '\t'
	return rows
}

// csvDialect returns the separator under which most of the first rows are equally wide, and
// the most values that such a row has. A wrong choice loses no word. rest is the source
// without the "sep=" line that Excel may put first.
func csvDialect(source []byte) (rest []byte, comma rune, width int) {
	// In a tie the earlier wins, since values hold commas more often than tabs or semicolons.
	candidates := "\t;,|"
	line, after, _ := bytes.Cut(source, []byte("\n"))
	if len(line) == 5 && bytes.HasPrefix(line, []byte("sep=")) {
		candidates = string(line[4:])
		source = after
	}
	comma = rune(candidates[0])
	best := 0
	for _, candidate := range candidates {
		sample := io.LimitReader(bytes.NewReader(source), 64<<10)
		alike, most := csvShape(csvReader(sample, candidate))
		if alike > best {
			best = alike
			comma = candidate
			width = most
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
			alike = max(alike, byWidth[len(row)])
			most = max(most, filled(row))
		}
	}
	return alike, most
}
