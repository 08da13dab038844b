package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// procSelf is the file that this process runs, even once that has been replaced or removed.
const procSelf = "/proc/self/exe"

// executable returns a path by which this process's children can run this program. If the
// file has been replaced or removed, the path works only while this process lives.
func executable() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	running, err := os.Stat(procSelf)
	if err != nil {
		return path, nil //nolint:nilerr // The path is all that there is.
	}
	if found, err := os.Stat(path); err == nil && os.SameFile(running, found) {
		return path, nil
	}
	return fmt.Sprintf("/proc/%d/exe", os.Getpid()), nil
}

// runningProgram returns a path by which this process can start its own version again,
// whatever is at self by then.
func runningProgram(string) string { return procSelf }

// restoreName has ps and top show the program's name for a process that was started by
// [runningProgram]'s path, which they would call "exe".
func restoreName() {
	if path, err := os.Executable(); err == nil {
		_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(path)), 0o600) // The name is only for show.
	}
}
