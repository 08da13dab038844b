package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc/inbox"
)

type webFlags struct {
	*setup
	address, certificate, key, publicURL nonEmpty
}

func newWeb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "web",
		Short: "Serve a page with the questions, jobs and journal of all agents",
		Long: `Serve a page on which people answer questions, watch jobs, read the journal and revoke
remembered approvals, for all agents of the state.

It prints a sign-in link that works once. Press Enter for another, or type a name first
to have that person's answers recorded under it. Whoever opens a link can approve any
call, so stdout must be a terminal or a pipe, and not a file.`,
		Example: `  toolsidecar web
  toolsidecar web --addr :8443 --tls-cert cert.pem --tls-key key.pem
  toolsidecar web --addr 127.0.0.1:8080 --public-url https://approvals.example.com`,
		Args: argsBetween(0, 0),
	}
	f := &webFlags{setup: addSetup(cmd), address: "127.0.0.1:0"}
	flags := cmd.Flags()
	flags.Var(&f.address, "addr", "listen at `HOST:PORT`; port 0 takes a free one")
	flags.Var(&f.certificate, "tls-cert", "speak TLS with the certificate in this PEM `FILE`")
	flags.Var(&f.key, "tls-key", "the PEM `FILE` with the certificate's key")
	flags.Var(&f.publicURL, "public-url", "the `ORIGIN` of the https proxy, or of the tunnel, that people go through")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) }
	return cmd
}

func (f *webFlags) run(ctx context.Context) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	server, err := f.listen()
	if err != nil {
		return err
	}
	if err := keepLinksPrivate(); err != nil {
		return errors.Join(err, server.Close())
	}
	rt, err := f.openAll(ctx)
	if err != nil {
		return errors.Join(err, server.Close())
	}
	server.Start(rt)
	if err = printLink(server, ""); err == nil {
		fmt.Fprintln(os.Stderr, "Press Enter for another link, or type a name first to label it.")
		go printLinksOnRequest(server, foregroundInput()) // A read of stdin cannot be ended, so nothing waits for it.
		<-ctx.Done()
	}
	return errors.Join(err, server.Close(), rt.Close())
}

func (f *webFlags) listen() (*inbox.Server, error) {
	if _, _, err := net.SplitHostPort(string(f.address)); err != nil {
		return nil, usagef("--addr must be HOST:PORT, such as 127.0.0.1:8080: %v", err)
	}
	options := inbox.Options{User: userName(), PublicURL: string(f.publicURL), Log: f.logger()}
	if (f.certificate == "") != (f.key == "") {
		return nil, usagef("give both --tls-cert and --tls-key")
	}
	if f.certificate != "" {
		certificate, err := tls.LoadX509KeyPair(string(f.certificate), string(f.key))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		options.Certificate = &certificate
	}
	server, err := inbox.Listen(string(f.address), options)
	switch {
	case errors.Is(err, inbox.ErrNoTLS):
		const remedy = "give --tls-cert and --tls-key, or name an https proxy with --public-url"
		return nil, usagef("--addr %s: %v; %s", f.address, err, remedy)
	case errors.Is(err, inbox.ErrPublicURL):
		return nil, usagef("--public-url: %v", err)
	case err != nil:
		return nil, fmt.Errorf("--addr: %w", err)
	}
	return server, nil
}

// openAll opens a runtime that has no tools and sees every agent. It makes the state if there is
// none yet. A broken config must not keep people from answering, so that is only logged.
func (f *webFlags) openAll(ctx context.Context) (*dyntools.Runtime, error) {
	state, err := f.statePath()
	if err != nil {
		return nil, err
	}
	log := f.logger()
	var options dyntools.Options
	if cfg, err := f.load(); err != nil {
		log.Warn().Err(err).Msg("the page works without the config, but sends no notifications")
	} else {
		options = cfg.Runtime("") // It has the limits, and the places to notify.
		options.Tools = nil
		options.Toolsets = nil
		options.Programmatic = false // It needs a tool that a program may call.
	}
	options.State = state
	options.Agent = string(f.agent)
	options.AllAgents = true
	options.Secrets = &f.secrets
	options.Log = log
	rt, err := dyntools.Open(ctx, options)
	if err == nil {
		f.recordConfiguredSecrets(ctx)
	}
	return rt, err
}

// keepLinksPrivate fails if a link would be written where an agent can read it.
func keepLinksPrivate() error {
	if stdout, err := os.Stdout.Stat(); err == nil && (stdout.Mode().IsRegular() || isSystemLog(stdout)) {
		return usagef("stdout is a file or a log, where an agent could read the sign-in link; use a terminal or a pipe")
	}
	return forbidInspection()
}

func printLink(server *inbox.Server, name string) error {
	link, err := server.NewLink(name)
	if err != nil {
		return err
	}
	_, err = fmt.Printf("Sign in once, within %.0f minutes: %s\n", inbox.LinkLife.Minutes(), link)
	return err
}

// printLinksOnRequest prints a link for each line, until the input ends.
func printLinksOnRequest(server *inbox.Server, input io.Reader) {
	for lines := bufio.NewScanner(input); lines.Scan(); {
		if err := printLink(server, strings.TrimSpace(lines.Text())); err != nil {
			fmt.Fprintln(os.Stderr, "toolsidecar: no link was made:", err)
		}
	}
}
