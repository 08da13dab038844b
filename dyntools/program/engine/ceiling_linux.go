package engine

import (
	"fmt"
	"os"
	"syscall"
)

// confine has the kernel refuse the process more than growth bytes beyond what it
// has. RLIMIT_AS would not do, as Go reserves far more than it uses.
func confine(growth uint64) error {
	var other, pages uint64
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil { // a sandbox may have no /proc
		_, _ = fmt.Sscan(string(statm), &other, &other, &other, &other, &other, &pages)
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	most := min(limit.Cur, pages*uint64(os.Getpagesize())+growth)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: most, Max: most})
}
