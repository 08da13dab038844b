package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/toolsidecar/toolsidecar/rpc/codexargs"
	"github.com/toolsidecar/toolsidecar/rpc/internal/codexremote"
)

// runExec runs `codex exec` as the relay's client.
func runExec(ctx context.Context, line codexargs.Line, options TerminalOptions) (exitCode int, err error) {
	if err := options.prepareExec(line); err != nil {
		return 1, err
	}
	r, err := listen(ctx, options)
	if err != nil {
		return 1, err
	}
	// exec says itself why a turn failed, so the app-server's log is shown only if that has failed.
	defer func() { err = errors.Join(err, r.close(false)) }()
	exitCode, err = r.runClient(options.plan.ClientArgs(r.address()))
	if err == nil && exitCode != 0 && !r.connected.Load() && lacksRemoteExec(ctx, options) {
		const format = "the tools cannot be served to exec with this Codex, which has no `exec --remote`: " +
			"update %s, or name a newer one with --codex"
		err = fmt.Errorf(format, options.Codex)
	}
	return exitCode, err
}

func (o *TerminalOptions) prepareExec(line codexargs.Line) error {
	job, err := line.Job()
	if err != nil {
		return err
	}
	if o.plan, err = codexremote.PrepareExec(job, variable(o.Env, "CODEX_API_KEY")); err != nil {
		return err
	}
	o.oneTurn = true
	o.Inbox = true
	o.folder = o.plan.Folder()
	// The app-server runs in another folder, where a relative path would mean something else.
	if filepath.Base(o.Codex) != o.Codex {
		o.Codex, err = filepath.Abs(o.Codex)
	}
	if home := variable(o.Env, "CODEX_HOME"); home != "" && err == nil {
		home, err = filepath.Abs(home)
		o.Env = append((&exec.Cmd{Env: o.Env}).Environ(), "CODEX_HOME="+home)
	}
	if o.Command == nil {
		o.Command = append([]string{o.Codex, "app-server"}, o.plan.ServerFlags()...)
	}
	return err
}

// lacksRemoteExec asks Codex for its help. That takes a while, so it is done only after a failure.
func lacksRemoteExec(ctx context.Context, options TerminalOptions) bool {
	ctx, cancel := context.WithTimeout(ctx, options.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, options.Codex, "exec", "--help")
	cmd.Env = options.Env
	cmd.WaitDelay = options.grace
	help, err := cmd.Output()
	return err == nil && !bytes.Contains(help, []byte("--remote"))
}
