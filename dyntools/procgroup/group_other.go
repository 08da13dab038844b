//go:build unix && !linux

package procgroup

import "syscall"

// dieWithParent does nothing: here the reaper alone ends a group.
func dieWithParent(*syscall.SysProcAttr) {}

// runs reports whether a group that exists has more than zombies. Here the first
// process reaps orphans at once.
func (*group) runs() bool { return true }
