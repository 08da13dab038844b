package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/console"
	"github.com/toolsidecar/toolsidecar/dyntools/connections"
)

// maxTypedKey is the length beyond which x/term drops what is typed.
const maxTypedKey = 4096

// readKey reads a key at a hidden prompt if stdin is a terminal, and else all of stdin.
func readKey(ctx context.Context, prompt string) (string, error) {
	read := pipedKey
	if console.IsTerminal(os.Stdin) {
		before, err := term.MakeRaw(int(os.Stdin.Fd()))
		if err != nil {
			return "", err
		}
		defer term.Restore(int(os.Stdin.Fd()), before) //nolint:errcheck // it fails if the terminal has gone
		read = func() (string, error) { return typedKey(prompt) }
	}
	var key string
	done := make(chan error, 1)
	// A read of stdin cannot be cancelled. If ctx ends first, this goroutine ends with the process.
	go func() {
		var err error
		key, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return key, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

func pipedKey() (string, error) {
	text, err := readText(os.Stdin, connections.MaxKeyBytes)
	if err != nil {
		return "", fmt.Errorf("read the key: %w", err)
	}
	return string(text), nil
}

func typedKey(prompt string) (string, error) {
	key, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword(prompt)
	switch {
	case errors.Is(err, io.EOF):
		fmt.Fprint(os.Stderr, "\r\n")
		return "", errors.New("no key was given")
	case len(key) >= maxTypedKey:
		return "", errors.New("the key is too long for a prompt; send it to stdin")
	}
	return key, err
}
