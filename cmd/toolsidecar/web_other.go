//go:build !linux

package main

import (
	"io"
	"io/fs"
	"os"
)

func forbidInspection() error { return nil }

func isSystemLog(fs.FileInfo) bool { return false }

func foregroundInput() io.Reader { return os.Stdin }
