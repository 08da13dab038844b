package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// printJSON prints a value in a form that is safe on a terminal too.
func printJSON(value any) error {
	err := jsonv2.MarshalWrite(printable{os.Stdout}, value,
		jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsonv2.Deterministic(true))
	if err == nil {
		_, err = fmt.Println()
	}
	return err
}

// printable applies [protocol.Printable] to each write. That is safe for a JSON
// encoder, which never splits a token across writes.
type printable struct{ to io.Writer }

func (p printable) Write(text []byte) (int, error) {
	if _, err := io.WriteString(p.to, protocol.Printable(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}

// printTable prints one line for each entry, whatever its cells hold.
func printTable[T any](heading string, entries []T, cells func(T) []string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, entry := range entries {
		row := cells(entry)
		for i, cell := range row {
			row[i] = console.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// clip cuts text to a number of characters, and adds an ellipsis if it was longer.
func clip(text string, width int) string {
	if short := fmt.Sprintf("%.*s", width, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

// printNothing prints an empty list: [] as JSON, or else a note on stderr. On stdout,
// a script would count the note as a row.
func printNothing(asJSON bool, note string) error {
	if asJSON {
		return printJSON([]protocol.Empty{})
	}
	fmt.Fprintln(os.Stderr, console.Line(note)+".")
	return nil
}
