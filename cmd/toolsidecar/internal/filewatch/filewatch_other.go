//go:build !linux

package filewatch

import "io/fs"

func sameChangeTime(_, _ fs.FileInfo) bool { return true }

func openForWriting(string) bool { return false }
