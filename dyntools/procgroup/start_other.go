//go:build unix && !linux

package procgroup

import "syscall"

// dieWithParent does nothing: here the reaper alone ends a group.
func dieWithParent(*syscall.SysProcAttr) {}

// markLimit does nothing: here a process cannot set another's limits.
func markLimit(int, mark) {}

func clearLimit(int) {}
