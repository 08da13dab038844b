package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestQuick(t *testing.T) {
	_, noNode := exec.LookPath("node")
	_, noSDK := os.Stat(peerSDK)
	if err := errors.Join(noNode, noSDK); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("needs Node, and npm ci in conformance/peers: %v", err)
	}
	var out strings.Builder
	if err := run([]string{"-quick"}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + out.String())
	rows := []string{serial, concurrent, large, startUp}
	if runtime.GOOS == "linux" {
		rows = append(rows, memory, largeMemory)
	}
	for _, row := range rows {
		if !regexp.MustCompile(regexp.QuoteMeta(row) + `( +[0-9.]+){5}`).MatchString(out.String()) {
			t.Errorf("no figures for %q", row)
		}
	}
	for _, c := range new(bench).comparisons() {
		if !regexp.MustCompile(regexp.QuoteMeta(c.name) + ` +[0-9.]+ .*  [0-9.]+ .*  [0-9.]+ \(.*: (met|missed)`).MatchString(out.String()) {
			t.Errorf("no figures for %q", c.name)
		}
	}
}

func TestUnknownRow(t *testing.T) {
	if err := run([]string{"-rows", "proxy,comand"}, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), `no row "comand"`) {
		t.Errorf("got %v", err)
	}
}

func TestComparisonVerdicts(t *testing.T) {
	b := &bench{samples: map[cell][]float64{{"row", subject}: {30, 10, 20}, {"row", baseline}: {10, 10, 10}}}
	for want, c := range map[string]comparison{
		"at most 2: met": {most: 2}, "at most 1.3: missed": {most: 1.3},
		"at least 20 a second: met": {least: 20}, "at least 21 a second: missed": {least: 21},
		"at least 2: met": {leastRatio: 2}, "at least 2.1: missed": {leastRatio: 2.1},
	} {
		c.name = "row"
		if got := strings.Join(b.compare(c)[3:], "|"); got != "2.00 (1.00 to 3.00)|"+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Each server echoes the first request, and then goes wrong.
func TestDriverRefusesWrongReplies(t *testing.T) {
	for name, rest := range map[string]string{
		"another text":         `read -r l; printf '%s\n' "$l" | sed s/line/lime/; cat`,
		"another call's text":  `read -r l; printf '%s\n' "$l" | sed 's/"text":"1/"text":"2/'; cat`,
		"a reply that repeats": `read -r l; printf '%s\n' "$l" "$l"; cat`,
		"an error":             `echo '{"id":100000001,"error":{}}'; cat`,
	} {
		t.Run(name, func(t *testing.T) {
			s := server{name: name, command: []string{"sh", "-c", `read -r l; printf '%s\n' "$l"; ` + rest}, dialect: catDialect()}
			err := s.with(t.Context(), func(p *process) error {
				d, err := newDriver(p, smallText)
				if err == nil {
					_, err = d.rate(4, time.Second)
				}
				_ = p.in.Close()
				return err
			})
			if err == nil || !strings.Contains(err.Error(), "not the echo of an open call") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestReport(t *testing.T) {
	b := &bench{samples: map[cell][]float64{}}
	for _, name := range []string{serial, startUp} {
		for column, samples := range map[string][]float64{
			ours: {30, 10, 20}, typeScript: {100, 100, 100}, goSDK: {5, 4, 10}, mcpGo: {50, 50, 50}, cat: {900, 900, 900},
		} {
			b.samples[cell{name, column}] = samples
		}
	}
	for r, want := range map[row]string{
		{serial, true, 1.2}:   "20.0|100|5.0|50.0|900|0.20 (0.10 to 0.30)|at least 1.2: missed",
		{startUp, false, 0.5}: "20.0|100|5.0|50.0||4.00 (2.00 to 6.00)|0.20 of the TypeScript SDK's, at most 0.50: met",
	} {
		if got := strings.Join(b.cells(r)[1:], "|"); got != want {
			t.Errorf("%s:\n got %s\nwant %s", r.name, got, want)
		}
	}
}
