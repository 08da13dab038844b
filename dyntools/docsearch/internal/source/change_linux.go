package source

import (
	"io/fs"
	"syscall"
)

// changeTime shows an edit after which the modification time was set back, as
// cp -p and rsync do.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
