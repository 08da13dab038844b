package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
)

func TestParseSince(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 2*3600))
	for text, want := range map[string]string{
		"90m": "2026-03-10 08:30:00", "7d": "2026-03-03 10:00:00", "2026-01-31": "2026-01-30 22:00:00",
		"2026-01-31 09:30": "2026-01-31 07:30:00", "2026-01-31 09:30:05": "2026-01-31 07:30:05",
		"2026-01-31T09:30:00Z": "2026-01-31 09:30:00", "01/02/2026": "", "7": "", "-1h": "",
	} {
		got, err := parseSince(text, now)
		if (err != nil) != (want == "") || err == nil && got.UTC().Format(time.DateTime) != want {
			t.Errorf("%s: got %v, %v; want %s", text, got.UTC(), err, want)
		}
	}
}

func TestReadableLogKeepsAnEntryToOnePrintableLine(t *testing.T) {
	var out strings.Builder
	log := zerolog.New(readableLog(&out))
	log.Warn().Str("tool", "a\x1b[2J").Msg("b\x1b[2J\nWRN c")
	if got := out.String(); strings.Contains(got, "\x1b") || strings.Count(got, "\n") != 1 || !strings.Contains(got, `b\u001b[2J\nWRN c`) {
		t.Errorf("got %q", got)
	}
}

func TestHeldLogKeepsTheLatest(t *testing.T) {
	var held heldLog
	for n := range maxHeldEntries + 2 {
		fmt.Fprintln(&held, n)
	}
	var out strings.Builder
	held.print(&out)
	if lines := strings.Split(out.String(), "\n"); len(lines) != maxHeldEntries+2 || !strings.HasPrefix(lines[0], "[2 earlier") || lines[1] != "2" {
		t.Errorf("got %q", lines)
	}
}
