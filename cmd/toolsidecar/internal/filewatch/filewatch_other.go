//go:build !linux

package filewatch

import (
	"io/fs"
	"time"
)

func changeTime(fs.FileInfo) time.Time { return time.Time{} }
