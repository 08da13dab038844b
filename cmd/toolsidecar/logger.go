package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
)

// logLevel is the value of --log-level.
type logLevel zerolog.Level

func (l *logLevel) String() string { return zerolog.Level(*l).String() }
func (*logLevel) Type() string     { return "level" }

func (l *logLevel) Set(value string) error {
	level, known := map[string]zerolog.Level{
		"debug": zerolog.DebugLevel,
		"info":  zerolog.InfoLevel,
		"warn":  zerolog.WarnLevel,
		"error": zerolog.ErrorLevel,
		"off":   zerolog.Disabled,
	}[strings.ToLower(value)]
	if !known {
		return errors.New("it must be debug, info, warn, error or off")
	}
	*l = logLevel(level)
	return nil
}

// logger writes to stderr: lines for a person on a terminal, and JSON otherwise.
func (s *setup) logger() zerolog.Logger {
	var out io.Writer = os.Stderr
	if console.IsTerminal(os.Stderr) {
		if s.held != nil {
			out = s.held
		}
		out = readableLog(out)
	}
	return zerolog.New(s.secrets.Writer(out)).Level(zerolog.Level(s.level)).With().Timestamp().Logger()
}

// holdLog keeps the log off a terminal that another program is drawing on,
// until release is called.
func (s *setup) holdLog() (release func()) {
	s.held = &heldLog{}
	return func() { s.held.print(os.Stderr) }
}

const maxHeldEntries = 200

// heldLog keeps the latest entries of a log.
type heldLog struct {
	mu      sync.Mutex
	entries []string
	dropped int
}

func (h *heldLog) Write(entry []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries = append(h.entries, string(entry))
	if len(h.entries) > maxHeldEntries {
		h.entries = h.entries[1:]
		h.dropped++
	}
	return len(entry), nil
}

func (h *heldLog) print(out io.Writer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.dropped > 0 {
		fmt.Fprintf(out, "[%d earlier entries are left out; send stderr to a file to keep all]\n", h.dropped)
	}
	fmt.Fprint(out, strings.Join(h.entries, ""))
}

// readableLog formats the log for a person. It uses no colours, because every
// control character in the output is then escaped.
func readableLog(out io.Writer) io.Writer {
	return zerolog.ConsoleWriter{Out: logLines{out}, NoColor: true, TimeFormat: time.TimeOnly}
}

// logLines keeps each entry to one printable line.
type logLines struct{ out io.Writer }

func (l logLines) Write(entry []byte) (int, error) {
	_, err := io.WriteString(l.out, console.Line(strings.TrimSuffix(string(entry), "\n"))+"\n")
	return len(entry), err
}
