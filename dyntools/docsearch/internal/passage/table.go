package passage

import "strings"

// table is where a text has a table in Markdown's form, whose rows mean little
// without its header.
type table struct {
	// header is the line of names and the rule under it, with no padding.
	header string
	// The offsets of its first line, of its first row, and past its last row.
	start, rows, end int
}

// findTables returns a text's tables in order. open is the header of one that the
// text before it ended in, or "".
func findTables(text, open string) (tables []table) {
	if open != "" {
		tables = append(tables, table{header: open, start: -1})
	}
	at := 0
	previous := ""
	for line := range strings.Lines(text) {
		inTable := len(tables) > 0 && tables[len(tables)-1].end == at
		opens := isRule(line) && strings.Contains(previous, "|")
		switch {
		case opens && at == len(previous): // the open table had ended after all
			tables = nil
			fallthrough
		case opens && !inTable:
			tables = append(tables, table{headerOf(previous, line), at - len(previous), at + len(line), at + len(line)})
		case inTable && strings.Contains(line, "|"):
			tables[len(tables)-1].end += len(line)
		}
		at += len(line)
		previous = line
	}
	return tables
}

func isRule(line string) bool {
	return strings.Trim(line, " \t\n|:-") == "" && strings.Contains(line, "|") && strings.Contains(line, "-")
}

func headerOf(names, rule string) string {
	columns := 1 + strings.Count(strings.Trim(rule, " \t\n|"), "|")
	return strings.Join(strings.Fields(names), " ") + "\n" + strings.Repeat("|---", columns) + "|\n"
}
