package source

import (
	"io/fs"
	"syscall"
)

// changeTime returns a file's ctime. That reveals an edit even if the modification time was
// set back afterwards, as cp -p and rsync do.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
