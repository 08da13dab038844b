package filewatch

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime moves with each write, even one after which the file is given its old time again.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
