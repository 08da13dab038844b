//go:build !linux && !windows

package engine

// limitMemory does nothing, since macOS applies no limit to mapped memory.
func limitMemory(uint64) error { return nil }
