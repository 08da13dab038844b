package console

import (
	"strings"
	"testing"
)

func TestTableYieldsToTheWindow(t *testing.T) {
	cell := func(i int) func([]string) string { return func(row []string) string { return row[i] } }
	columns := []Column[[]string]{
		{Heading: "ID", Cell: cell(0)},
		{Heading: "JOB", Cell: cell(1), Sparse: true},
		{Heading: "THREAD", Cell: cell(2), Yield: 2, Spare: true},
		{Heading: "COVERS", Cell: cell(3), Yield: 3, Whole: true},
		{Heading: "RESULT", Cell: cell(4), Yield: 1, Label: "> "},
	}
	rows := [][]string{
		{"1", "", "t", "every call of deploy", "a\n2  forged, and long"},
		{"2", "", "u", "", ""},
	}
	for width, want := range map[int][]string{
		0: {
			"ID  THREAD  COVERS                RESULT",
			`1   t       every call of deploy  a\n2  forged, and long`,
			"2   u       -                     -",
		},
		32: {
			"ID  THREAD  COVERS",
			"1   t       every call of deploy",
			`    > a\n2  forged, and long`,
			"2   u       -",
		},
		20: {"ID", "1", "    every call of", "    deploy", `    > a\n2  forged…`, "2"},
	} {
		var out strings.Builder
		if err := WriteTable(&out, width, columns, EntriesOf(rows)); err != nil || out.String() != strings.Join(want, "\n")+"\n" {
			t.Errorf("at width %d: %v\n%s", width, err, out.String())
		}
	}
}

func TestTableTakesACellThatHasGrownMeanwhile(t *testing.T) {
	same := func(text string) string { return text }
	columns := []Column[string]{{Heading: "A", Cell: same}, {Heading: "B", Cell: same}}
	text := ""
	growing := func(use func(string) error) error {
		text += "xx"
		return use(text)
	}
	var out strings.Builder
	if err := WriteTable(&out, 0, columns, growing); err != nil || out.String() != "A   B\nxxxx  xxxx\n" {
		t.Errorf("%v\n%s", err, out.String())
	}
}
