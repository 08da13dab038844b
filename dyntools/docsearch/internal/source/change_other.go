//go:build !linux && !darwin

package source

import "io/fs"

func changeTime(fs.FileInfo) int64 { return 0 }
