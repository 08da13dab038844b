//go:build !linux

package main

import (
	"io"
	"os"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// newHostInput returns stdin. Only Linux has a quicker way to wait for it.
func newHostInput(func() protocol.Status) io.Reader { return os.Stdin }
