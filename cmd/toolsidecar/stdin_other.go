//go:build !linux

package main

import (
	"io"
	"os"
)

// newHostInput returns stdin. Only Linux has a quicker way to wait for it.
func newHostInput() io.Reader { return os.Stdin }
