package main

import (
	"fmt"
	"os"
	"strings"
)

// peakMemory returns the most bytes that a live process has had resident. The
// figure from wait4 would not do: it includes the parent's, from before the exec.
func peakMemory(pid int) (size int, ok bool) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err := fmt.Sscan(peak, &size)
	return size << 10, err == nil
}
