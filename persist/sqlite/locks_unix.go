//go:build linux || darwin

package sqlite

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// SQLite takes POSIX locks, and a process loses all of those on a file when it
// closes any descriptor of that file. So a tool that merely reads the database or
// its index would let another process delete the live log, or write beside us.
//
// A lock of an open file description (OFD) excludes the same others, but belongs
// to the one descriptor that took it. This file puts such locks in their place.

// The bytes that SQLite locks. They are part of its file format.
const (
	sharedStart    = 0x40000002 // in the database: each connection holds these for reading
	sharedLength   = 510
	firstIndexLock = 120 // in the -shm file
	lastIndexLock  = 128
)

// The kind of lock is the same for all of a process's databases, and cannot change
// once one is open. So it is chosen before the program starts.
func init() {
	// The driver covers the database file, on Linux alone. It never covers the index.
	_, err := driver.OFDLocking(true)
	if !errors.Is(err, driver.ErrOFDLockingTooLate) {
		replaceFcntl()
	}
}

// replaceFcntl gives SQLite [fcntl] through xSetSystemCall, which is its interface
// for that. The driver's C function pointers are Go function values.
func replaceFcntl() {
	tls := libc.NewTLS()
	defer tls.Close()
	name, err := libc.CString("fcntl")
	if err != nil {
		return
	}
	defer libc.Xfree(tls, name)
	vfs := sqlite3.Xsqlite3_vfs_find(tls, 0)
	address := cast[*sqlite3.Tsqlite3_vfs](vfs).FxSetSystemCall
	setSystemCall := cast[func(tls *libc.TLS, vfs, name, function uintptr) int32](address)
	setSystemCall(tls, vfs, name, cast[uintptr](fcntl))
}

// cast reads one word as another type.
func cast[To, From any](word From) To { return *(*To)(unsafe.Pointer(&word)) }

// fcntl turns the locks of an index into OFD locks, and passes on all else. That
// changes nothing for SQLite, which has one descriptor of an index in a process.
func fcntl(tls *libc.TLS, fd, command int32, args uintptr) int32 {
	var ofdCommand int
	switch command {
	case sqlite3.F_SETLK:
		ofdCommand = setOFDLock
	case sqlite3.F_GETLK:
		ofdCommand = getOFDLock
	default:
		return libc.Xfcntl(tls, fd, command, args)
	}
	lock := *cast[**unix.Flock_t](args)
	if lock.Start < firstIndexLock || lock.Start > lastIndexLock {
		return libc.Xfcntl(tls, fd, command, args)
	}
	lock.Pid = 0 // OFD locks require it.
	switch err := unix.FcntlFlock(uintptr(fd), ofdCommand, lock); {
	case err == nil:
		return 0
	case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOTSUP): // The system has no OFD locks.
		return libc.Xfcntl(tls, fd, command, args)
	default:
		return -1
	}
}

// holdInUse marks a database as in use until release is called, with an OFD lock
// of its own. Meanwhile no connection that closes, in this process or another,
// takes itself for the last one and removes the log.
func holdInUse(path string) (release func()) {
	file, err := os.Open(path)
	if err != nil {
		return func() {} // SQLite's own lock is left.
	}
	set := func(kind int16) {
		lock := unix.Flock_t{Type: kind, Start: sharedStart, Len: sharedLength}
		_ = unix.FcntlFlock(file.Fd(), setOFDLock, &lock) // It fails where the system has no OFD locks.
	}
	set(unix.F_RDLCK)
	return func() {
		set(unix.F_UNLCK) // A child that is just starting may have a copy of the descriptor.
		_ = file.Close()
	}
}
