package writable

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Lease keeps every process from opening a file for writing. One that tries waits until the lease
// is released, or until the kernel has run out of patience, which by default takes 45 s.
// A nil Lease keeps nobody from anything.
type Lease struct{ fd int }

// TakeLease returns [ErrOpenForWriting] if a process has the file open for writing. It returns
// nil and no error where the system gives no lease, as for a file of another user.
func TakeLease(path string) (*Lease, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		return &Lease{fd}, nil
	}
	defer unix.Close(fd) //nolint:errcheck // Nothing was written.
	if errors.Is(err, unix.EAGAIN) && hasTrueLeases(fd) {
		return nil, ErrOpenForWriting
	}
	return nil, nil
}

// hasTrueLeases is false of the network file systems that also refuse a lease when their server
// has not granted one.
func hasTrueLeases(fd int) bool {
	var system unix.Statfs_t
	if err := unix.Fstatfs(fd, &system); err != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	return true
}

// Wanted reports whether a process has tried to open the file for writing.
func (l *Lease) Wanted() bool {
	if l == nil {
		return false
	}
	kind, err := unix.FcntlInt(uintptr(l.fd), unix.F_GETLEASE, 0)
	return err != nil || kind != unix.F_RDLCK
}

// Release must be called once.
func (l *Lease) Release() {
	if l != nil {
		// Closing would not end the lease while a child that is just starting has the descriptor too.
		_, _ = unix.FcntlInt(uintptr(l.fd), unix.F_SETLEASE, unix.F_UNLCK)
		_ = unix.Close(l.fd)
	}
}
