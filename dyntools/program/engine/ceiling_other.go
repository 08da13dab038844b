//go:build !linux && !windows

package engine

// confine does nothing: macOS applies no limit to mapped memory.
func confine(uint64) error { return nil }
