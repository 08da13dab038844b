package engine

import (
	"fmt"
	"os"
	"syscall"
)

// limitMemory has the kernel refuse to let the process grow by more than growth bytes. It uses
// RLIMIT_DATA and not RLIMIT_AS, since Go reserves far more address space than it uses.
func limitMemory(growth uint64) error {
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
