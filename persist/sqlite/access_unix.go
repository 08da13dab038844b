//go:build unix

package sqlite

import "golang.org/x/sys/unix"

// checkWritable asks the system, without opening the file.
func checkWritable(path string) error {
	return unix.Faccessat(unix.AT_FDCWD, path, unix.R_OK|unix.W_OK, unix.AT_EACCESS)
}
