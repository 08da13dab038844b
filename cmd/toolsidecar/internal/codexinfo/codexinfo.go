// Package codexinfo asks the installed Codex for its version, and knows what does not work
// with that version. docs/codex-versions.md has the same facts as a table.
package codexinfo

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/shim"
	"github.com/toolsidecar/toolsidecar/dyntools/procgroup"
)

const (
	// patience is how long Codex may take to print its version.
	patience = 5 * time.Second
	// maxOutput is how much of that output is read.
	maxOutput = 4096
)

// Report is what is known of the installed Codex.
type Report struct {
	// Path is empty if there is no Codex, and Version if it gave none.
	Path    string `json:"path"`
	Version string `json:"version"`
	// Tested says that toolsidecar is tested with exactly this version.
	Tested bool `json:"tested"`
	// Note says why there is no version, or what to expect of one that is not tested.
	Note string `json:"note"`
	// Limits say what does not work with this version.
	Limits []string `json:"limits"`
}

// Inspect reports on the Codex with that name or path, past any shim. Whatever goes wrong is in the note.
func Inspect(ctx context.Context, name string) Report {
	path, err := shim.FindCodex(name)
	if err != nil {
		return Report{Note: err.Error()}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer came within %v", patience))
	defer cancel()
	output, err := askVersion(ctx, path)
	if err != nil {
		return Report{Path: path, Note: fmt.Sprintf("its --version failed: %v", err)}
	}
	report := judge(output)
	report.Path = path
	return report
}

// askVersion returns the start of what Codex prints. npm's Codex is a script that starts
// the real program, so the whole group is ended.
func askVersion(ctx context.Context, path string) (output string, err error) {
	var stdout, stderr head
	cmd := exec.Command(path, "--version")
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	keeper := procgroup.New()
	defer func() { err = errors.Join(err, keeper.Close()) }()
	process, err := keeper.Start(cmd)
	if err != nil {
		return "", err
	}
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-process.Done():
	}
	if err := process.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		if cause := excerpt(string(stderr)); cause != "" {
			return "", fmt.Errorf("%w: %s", err, cause)
		}
		return "", err
	}
	return string(stdout), nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), maxOutput-len(*h))]...)
	return len(data), nil
}

// excerpt returns the start of a program's output, on one line.
func excerpt(output string) string {
	return fmt.Sprintf("%.200s", strings.Join(strings.Fields(strings.ToValidUTF8(output, "\uFFFD")), " "))
}

// Lines returns the report for a person. The lines are not yet safe to print on a terminal.
func (r Report) Lines() []string {
	var lines []string
	switch {
	case r.Path == "":
		return []string{"Codex: " + r.Note}
	case r.Version == "":
		return []string{fmt.Sprintf("Codex: unknown version (%s): %s", r.Path, r.Note)}
	default:
		lines = append(lines, fmt.Sprintf("Codex: %s (%s)", r.Version, r.Path))
	}
	if r.Note != "" {
		lines = append(lines, "  "+r.Note)
	}
	for _, limit := range r.Limits {
		lines = append(lines, "  - "+limit)
	}
	if len(r.Limits) > 0 {
		lines = append(lines, fmt.Sprintf("  Codex %s has none of these limits.", newest()))
	}
	return lines
}
