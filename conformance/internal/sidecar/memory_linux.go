package sidecar

import (
	"fmt"
	"os"
	"strings"
)

// PeakMemory returns the most bytes that a running process has had resident.
func PeakMemory(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	_, err = fmt.Sscan(peak, &kB)
	return kB * 1024, err
}
