package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/connections"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// defaultArgumentBytes is the default of limits.line, which holds for stdin too.
const defaultArgumentBytes = 64 << 20

// freshCallPrefix starts the id that is made up for a call without --call-id.
const freshCallPrefix = "cli-"

const cancelledCall = "the call was cancelled; if its tool had started it may have taken effect, " +
	"and `toolsidecar log` then shows it as unknown"

type callFlags struct {
	*setup
	thread, turn, callID nonEmpty
	json, dryRun         bool
}

func newCall() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call NAME [JSON]",
		Short: "Call a tool by hand",
		Long: `Call a tool as a model would, with a JSON object of arguments; - reads it from stdin.

The result goes to stdout, and the exit code is 1 if it is a failure. Progress and
questions go to stderr. With no terminal, a question waits for 'toolsidecar answer'.
Ctrl-C cancels the call; SIGTERM and SIGHUP keep its open question.

It waits for the outcome of a background tool too. After SIGTERM or SIGHUP a
background command runs on, as a job.

With --dry-run it prints the verdict, the rule that gave it and a command's words.
Only input guardrails and rules run, and the exit code is 0 whatever the verdict.`,
		Example: `  toolsidecar call echo '{"text": "hello"}'
  toolsidecar call deploy - --json < arguments.json
  toolsidecar call deploy '{"env": "staging"}' --dry-run`,
		Args: argsBetween(1, 2),
	}
	f := &callFlags{setup: addSetup(cmd)}
	cmd.Flags().Var(&f.thread, "thread", "the thread's `ID` (default the call's)")
	cmd.Flags().Var(&f.turn, "turn", "the turn's `ID` (default the call's)")
	cmd.Flags().Var(&f.callID, "call-id", "the call's `ID`, under which it runs only once (default a fresh one)")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result of item/tool/call")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would become of the call, and do not make it")
	cmd.ValidArgsFunction = firstArgument(f.completeTool)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args) }
	return cmd
}

func (f *callFlags) run(ctx context.Context, args []string) error {
	cfg, err := f.load()
	if err != nil {
		return err
	}
	if !cfg.Narrow(args[0]) && trust.FindProject(".") == "" {
		return errors.Join(f.unknownTool(ctx, args[0]), missingConfig(cfg))
	}
	params, err := f.params(args, cmp.Or(cfg.Limits().Line, defaultArgumentBytes))
	if err != nil {
		return usageError{err}
	}
	interruptible, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if f.dryRun {
		return f.runDry(interruptible, cfg, params)
	}
	terminated, stop := untilTerminated(ctx)
	defer stop()
	rt, err := f.open(ctx, cfg)
	if err != nil {
		return err
	}
	defer context.AfterFunc(terminated, func() { rt.Suspend() })()
	meter := console.NewMeter(os.Stderr)
	result, err := callWithPrompts(interruptible, rt, params, f.answerCommand, meter)
	switch {
	case err == nil:
		err = f.print(result)
		if result.Success && connections.MakesLink(args[0]) {
			fmt.Fprintln(os.Stderr, "\nThis link ends with this process, so it will not work. "+
				"By hand, use `toolsidecar connect NAME`.")
		}
	case interruptible.Err() != nil:
		stopped := errors.Join(finishInitJobs(interruptible, rt, meter), rt.Close())
		if rt.Unwritten() != nil {
			return stopped
		}
		return errors.Join(errors.New(cancelledCall), stopped)
	case terminated.Err() != nil:
		ended := errors.Join(finishInitJobs(interruptible, rt, meter), rt.Close())
		return errors.Join(f.leftBehind(ctx, params), ended)
	case errors.Is(err, protocol.UnknownTool): // The name fits an MCP server, which has no such tool.
		return errors.Join(rt.Close(), f.unknownTool(interruptible, args[0]))
	}
	err = errors.Join(err, finishInitJobs(interruptible, rt, meter), rt.Close())
	if err == nil && !result.Success {
		return exitError{code: exitFailure}
	}
	return err
}

// leftBehind says what has become of a call whose process is ending. The runtime must be closed.
func (f *callFlags) leftBehind(ctx context.Context, params protocol.CallParams) error {
	again := "repeat the command with --call-id " + shellWord(params.CallID)
	jobs, _ := f.jobs(ctx, params.ThreadID) // If they cannot be read, a repeat still finds the call.
	for _, job := range jobs {
		if job.CallID == params.CallID && !job.State.Ended() {
			const runsOn = "the command runs on as a job; to wait for it, %s; " +
				"to stop it, run toolsidecar jobs stop %s%s"
			return fmt.Errorf(runsOn, again, job.ID, f.answerFlags())
		}
	}
	return fmt.Errorf("the call was stopped, and any open question is kept; to go on, %s", again)
}

// unknownTool returns an error that lists the tools which do exist. It starts every
// MCP server, since only a server knows its tools.
func (f *callFlags) unknownTool(ctx context.Context, name string) error {
	f.tell = func(dyntools.ConfigNotice) {} // The call has told them.
	_, list, faults, err := listToolsAndFaults(ctx, f.setup)
	if err != nil {
		return errors.Join(fmt.Errorf("unknown tool %q", name), err)
	}
	for _, fault := range faults {
		if fault.Hides(name) {
			// The fault is not wrapped, since a config error would give the exit code 2.
			return fmt.Errorf("unknown tool %q, and its server is down: %s", name, fault.Error())
		}
	}
	known := strings.Join(similarFirst(toolNames(list), name), ", ")
	return fmt.Errorf("unknown tool %q; the tools are: %s", name, cmp.Or(clip(known, 400), "none"))
}

// similarFirst puts the names that contain the first word of name before the others,
// so that they are still shown when the list is cut short.
func similarFirst(names []string, name string) []string {
	firstWord, _, _ := strings.Cut(name, "_")
	var similar, others []string
	for _, other := range names {
		if strings.Contains(other, firstWord) {
			similar = append(similar, other)
		} else {
			others = append(others, other)
		}
	}
	return append(similar, others...)
}

// missingConfig says where a config was looked for, if none was found.
func missingConfig(cfg *config.Config) error {
	if cfg.Path != "" {
		return nil
	}
	path, _ := config.DefaultPath()
	return fmt.Errorf("there is no config at %s; name one with --config or TOOLSIDECAR_CONFIG",
		cmp.Or(path, "the default place"))
}

func (f *callFlags) params(args []string, limit int) (params protocol.CallParams, err error) {
	id := cmp.Or(f.callID, nonEmpty(freshCallPrefix+strings.ToLower(rand.Text()[:12])))
	params = protocol.CallParams{
		ThreadID: string(cmp.Or(f.thread, id)),
		TurnID:   string(cmp.Or(f.turn, id)),
		CallID:   string(id),
		Tool:     args[0],
		Job:      protocol.JobPolicy{Waits: true},
	}
	if len(args) > 1 {
		params.Arguments, err = readArguments(args[1], limit)
	}
	return params, cmp.Or(err, params.Check())
}

func readArguments(word string, limit int) (json.RawMessage, error) {
	text := []byte(word)
	if word == "-" {
		var err error
		text, err = readText(os.Stdin, limit)
		if err != nil {
			return nil, fmt.Errorf("read the arguments: %w", err)
		}
	}
	arguments, err := parseJSON(text)
	if err != nil {
		return nil, fmt.Errorf(`the arguments must be JSON, as in '{"name": "value"}': %w`, err)
	}
	return arguments, nil
}

// printStderr passes on the end of a command's stderr.
func printStderr(text string) {
	if text == "" {
		return
	}
	if console.IsTerminal(os.Stderr) {
		text = protocol.Printable(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	fmt.Fprintln(os.Stderr, strings.TrimSuffix(text, "\n"))
}

func (f *callFlags) print(result protocol.CallResult) error {
	if f.json {
		return printJSON(result)
	}
	result, stderr := result.Bare()
	printStderr(stderr)
	text := result.Text()
	onTerminal := console.IsTerminal(os.Stdout)
	if onTerminal {
		text = protocol.Printable(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	if (onTerminal || !result.Success) && text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	// The notes on images and audio come first, because the text may not end with a newline.
	for _, item := range result.ContentItems {
		if media, _ := item.Media(); media != "" {
			fmt.Fprintf(os.Stderr, "[%s: --json prints it as a data URL]\n", console.Line(media))
		}
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}
