package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// runDry prints what would become of a call. It does not open the state file.
func (f *callFlags) runDry(ctx context.Context, cfg *config.Config, params protocol.CallParams) error {
	rt, err := f.openOn(ctx, cfg, "")
	if err != nil {
		return err
	}
	run, err := rt.DryRun(ctx, params)
	err = errors.Join(err, rt.Close())
	switch {
	case errors.Is(err, protocol.UnknownTool):
		return f.unknownTool(ctx, params.Tool)
	case err != nil:
		return err
	case run.Failure != nil:
		return cmp.Or[error](f.print(*run.Failure), exitError{code: exitFailure})
	case f.json:
		return printJSON(run)
	}
	_, err = fmt.Print(describeDryRun(run))
	return err
}

func describeDryRun(run protocol.DryRun) string {
	rule := run.Rule
	if rule == "" {
		rule = fmt.Sprintf("none fits, and approval = %t", run.Verdict == protocol.VerdictAsk)
	}
	text := fmt.Sprintf("Verdict: %s\nRule:    %s\n", run.Verdict, rule)
	if run.Reason != "" {
		text += "Reason:  " + run.Reason + "\n"
	}
	if run.Command != nil {
		text += "Command: " + quoteWords(run.Command) + "\n"
	}
	return text
}

// quoteWords returns a command on one line, as bash would take it.
func quoteWords(words []string) string {
	plain := regexp.MustCompile(`^[\w./:=@,+%-]+$`)
	var quoted []string
	for _, word := range words {
		if !plain.MatchString(word) {
			word, _ = syntax.Quote(word, syntax.LangBash) // It refuses only a NUL, which no word holds.
		}
		quoted = append(quoted, word)
	}
	return protocol.Printable(strings.Join(quoted, " "))
}
