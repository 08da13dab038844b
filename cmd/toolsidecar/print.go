package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// printJSON prints a value in a form that is safe on a terminal too.
func printJSON(value any) error { return writeJSON(value, jsontext.WithIndent("  ")) }

// printJSONLine is like printJSON, on one line.
func printJSONLine(value any) error { return writeJSON(value, jsontext.Multiline(false)) }

func writeJSON(value any, layout jsonv2.Options) error {
	err := jsonv2.MarshalWrite(printable{os.Stdout}, value,
		layout, jsontext.AllowInvalidUTF8(true), jsonv2.Deterministic(true))
	if err == nil {
		_, err = fmt.Println()
	}
	return err
}

// printJSONArray prints what printJSON would for a slice, and keeps no entry.
func printJSONArray[T any](entries console.Entries[T]) error {
	out := jsontext.NewEncoder(printable{os.Stdout}, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err := out.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	err := entries(func(entry T) error { return jsonv2.MarshalEncode(out, entry, jsonv2.Deterministic(true)) })
	if err != nil {
		return err
	}
	return out.WriteToken(jsontext.EndArray)
}

// compactJSON returns JSON without its white space, and anything else as it is.
func compactJSON(value []byte) string {
	compact := jsontext.Value(value).Clone()
	_ = compact.Compact()
	return string(compact)
}

// printLines prints each text as one line, whatever it holds.
func printLines(lines ...string) error {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(console.Line(line) + "\n")
	}
	_, err := io.WriteString(os.Stdout, text.String())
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

// printColumns prints a table that fits a terminal's window. Anything else gets one line for each entry.
func printColumns[T any](columns []console.Column[T], entries []T) error {
	return console.WriteTable(os.Stdout, console.Width(os.Stdout), columns, console.EntriesOf(entries))
}

// timeFormat returns how a table shows a time: in the local zone, and on a terminal in a short form.
func timeFormat() func(time.Time) string {
	layout := time.DateTime
	if console.Width(os.Stdout) > 0 {
		layout = "Jan _2 15:04"
	}
	return func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Local().Format(layout)
	}
}

// formatMS returns a number of milliseconds in at most two units, or "" for none.
func formatMS(ms int64) string {
	switch d := time.Duration(ms) * time.Millisecond; {
	case d <= 0:
		return ""
	case d < time.Second:
		return d.String()
	case d < time.Minute:
		return d.Truncate(100 * time.Millisecond).String()
	case d < time.Hour:
		return d.Truncate(time.Second).String()
	default:
		return strings.TrimSuffix(d.Truncate(time.Minute).String(), "0s")
	}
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
