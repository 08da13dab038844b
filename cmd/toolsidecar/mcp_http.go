package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolsidecar/toolsidecar/rpc/mcpserver"
)

// mcpTokenVariable holds the token of mcp --http.
const mcpTokenVariable = "TOOLSIDECAR_TOKEN"

// mcpHTTP holds the flags of mcp that concern HTTP.
type mcpHTTP struct {
	flags   *pflag.FlagSet
	address nonEmpty
	options mcpserver.HTTPOptions
}

func addMCPHTTP(cmd *cobra.Command) *mcpHTTP {
	h := &mcpHTTP{flags: cmd.Flags()}
	h.flags.Var(&h.address, "http", "serve over HTTP at `ADDR`, such as 127.0.0.1:8080, and not on stdio")
	addHTTPHost(cmd, &h.options.Hosts)
	h.flags.IntVar(&h.options.MaxSessions, "max-sessions", 1024, "at most `N` HTTP sessions")
	h.flags.DurationVar(&h.options.SessionIdle, "session-idle", 30*time.Minute,
		"the `TIME` after which an unused HTTP session ends")
	return h
}

func (h *mcpHTTP) check() error {
	if h.address == "" {
		for _, name := range []string{"http-host", "max-sessions", "session-idle"} {
			if h.flags.Changed(name) {
				return usagef("--%s needs --http", name)
			}
		}
		return nil
	}
	if h.options.MaxSessions <= 0 || h.options.SessionIdle <= 0 {
		return usagef("--max-sessions and --session-idle must be above 0")
	}
	return checkAddress(h.address)
}

// serveHTTP runs until a signal. It leaves stdin and stdout alone.
func (f *mcpFlags) serveHTTP(ctx context.Context) error {
	serving, stop := untilSignal(ctx)
	defer stop()
	listener, err := f.listen()
	if err != nil {
		return err
	}
	f.reloading.Watch = true
	cfg, err := f.load()
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	rt, err := f.open(ctx, cfg)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	f.logURL(listener.URL())
	return listener.Serve(serving, rt, f.options(cfg))
}

func (f *mcpFlags) listen() (*mcpserver.Listener, error) {
	options := f.http.options
	options.Token = strings.TrimSpace(os.Getenv(mcpTokenVariable))
	f.secrets.Add(options.Token)
	// A tool that had the token could make calls and approve them itself, so not even pass_env finds it.
	if err := os.Unsetenv(mcpTokenVariable); err != nil {
		return nil, fmt.Errorf("remove %s from the environment: %w", mcpTokenVariable, err)
	}
	options.Log = f.logger()
	listener, err := mcpserver.Listen(string(f.http.address), options)
	if errors.Is(err, mcpserver.ErrNoToken) {
		return nil, usagef("--http needs a bearer token; set %s to a long random text", mcpTokenVariable)
	} else if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	return listener, nil
}
