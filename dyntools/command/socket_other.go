//go:build !linux

package command

import (
	"errors"
	"net"
	"os"
	"path/filepath"
)

// listen opens a socket in a new folder that only this user can enter.
func listen() (net.Listener, error) {
	dir, err := os.MkdirTemp("", "toolsidecar-")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return folderListener{listener, dir}, nil
}

type folderListener struct {
	net.Listener
	dir string
}

func (l folderListener) Close() error { return errors.Join(l.Listener.Close(), os.RemoveAll(l.dir)) }
