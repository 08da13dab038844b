//go:build !linux && !darwin

package sqlite

// holdInUse does nothing. On Windows a lock belongs to its handle, and a file that
// is open cannot be removed. The other systems have no such lock.
func holdInUse(string) (release func()) { return func() {} }
