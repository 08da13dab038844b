//go:build !linux

package writable

// Lease keeps writers from a file, but only on Linux.
type Lease struct{}

// TakeLease returns nil, since this system gives no lease.
func TakeLease(string) (*Lease, error) { return nil, nil }

// Wanted reports false.
func (*Lease) Wanted() bool { return false }

// Release does nothing.
func (*Lease) Release() {}
