//go:build linux

package power

import (
	"bytes"
	"context"
	"path/filepath"
	"strings"
	"sync"
	"unsafe"

	"modernc.org/libc"
	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// shim is a VFS that wraps SQLite's own. Reads, locks and shared memory go straight
// to the real files, which play the part of the system's cache. Whatever changes or
// syncs a file is also told to the [disk] of that file's folder.
//
// It is a package variable because SQLite has one default VFS for a process, and
// keeps the addresses of these structs.
var shim struct {
	realVFS sqlite3.Tsqlite3_vfs
	vfs     sqlite3.Tsqlite3_vfs

	disks sync.Map // from a folder to its *disk
	files sync.Map // from the address of SQLite's open file to its *shimFile
}

// shimFile is an open file whose methods the shim has replaced. Each has its own
// table, because the real VFS gives a database other methods than a log.
type shimFile struct {
	*handle
	realMethods sqlite3.Tsqlite3_io_methods
	methods     sqlite3.Tsqlite3_io_methods
}

// cast reads one word as another type. The driver is C translated to Go: its
// pointers are uintptrs, and its function pointers are Go function values.
func cast[To, From any](word From) To { return *(*To)(unsafe.Pointer(&word)) }

// installShim makes the shim the default VFS.
func installShim() error {
	tls := libc.NewTLS()
	defer tls.Close()
	name, err := libc.CString("power")
	if err != nil {
		return err
	}
	shim.realVFS = *cast[*sqlite3.Tsqlite3_vfs](sqlite3.Xsqlite3_vfs_find(tls, 0))
	shim.vfs = shim.realVFS
	shim.vfs.FzName = name
	shim.vfs.FxOpen = cast[uintptr](shimOpen)
	shim.vfs.FxDelete = cast[uintptr](shimDelete)
	const makeDefault = 1
	sqlite3.Xsqlite3_vfs_register(tls, cast[uintptr](&shim.vfs), makeDefault)
	driver.RegisterConnectionHook(turnSyncingOff)
	return nil
}

// turnSyncingOff overrides the store's pragma if the connection's disk asks for that.
// The driver calls it for each new connection, after the pragmas in the address.
func turnSyncingOff(conn driver.ExecQuerierContext, address string) error {
	path, _, _ := strings.Cut(strings.TrimPrefix(address, "file://"), "?")
	if d := diskOf(path); d == nil || !d.syncingOff {
		return nil
	}
	_, err := conn.ExecContext(context.Background(), "PRAGMA synchronous = OFF", nil)
	return err
}

// diskOf returns the disk that holds a file, or nil.
func diskOf(path string) *disk {
	found, _ := shim.disks.Load(filepath.Dir(path))
	d, _ := found.(*disk)
	return d
}

func fileAt(address uintptr) *shimFile {
	found, _ := shim.files.Load(address)
	return found.(*shimFile)
}

func shimOpen(tls *libc.TLS, vfs, name, file uintptr, flags int32, outFlags uintptr) int32 {
	open := cast[func(*libc.TLS, uintptr, uintptr, uintptr, int32, uintptr) int32](shim.realVFS.FxOpen)
	code := open(tls, vfs, name, file, flags, outFlags)
	path := libc.GoString(name)
	d := diskOf(path)
	if code != sqlite3.SQLITE_OK || d == nil {
		return code
	}
	// The real VFS syncs the folder along with the first sync of a log or a journal
	// that it was allowed to create.
	mayCreate := flags&sqlite3.SQLITE_OPEN_CREATE != 0
	isDatabase := flags&sqlite3.SQLITE_OPEN_MAIN_DB != 0
	wrapFile(file, d.open(filepath.Base(path), mayCreate && !isDatabase))
	return code
}

func wrapFile(address uintptr, h *handle) {
	file := cast[*sqlite3.Tsqlite3_file](address)
	f := &shimFile{handle: h}
	f.realMethods = *cast[*sqlite3.Tsqlite3_io_methods](file.FpMethods)
	f.methods = f.realMethods
	f.methods.FxWrite = cast[uintptr](shimWrite)
	f.methods.FxTruncate = cast[uintptr](shimTruncate)
	f.methods.FxSync = cast[uintptr](shimSync)
	f.methods.FxClose = cast[uintptr](shimClose)
	shim.files.Store(address, f) // This also keeps the table from the garbage collector.
	file.FpMethods = cast[uintptr](&f.methods)
}

func shimDelete(tls *libc.TLS, vfs, name uintptr, syncFolder int32) int32 {
	remove := cast[func(*libc.TLS, uintptr, uintptr, int32) int32](shim.realVFS.FxDelete)
	path := libc.GoString(name)
	if d := diskOf(path); d != nil {
		d.remove(filepath.Base(path), syncFolder != 0)
	}
	return remove(tls, vfs, name, 0)
}

func shimWrite(tls *libc.TLS, file, buffer uintptr, size int32, offset int64) int32 {
	f := fileAt(file)
	write := cast[func(*libc.TLS, uintptr, uintptr, int32, int64) int32](f.realMethods.FxWrite)
	data := bytes.Clone(unsafe.Slice(cast[*byte](buffer), size))
	f.write(int(offset), data)
	return write(tls, file, buffer, size, offset)
}

func shimTruncate(tls *libc.TLS, file uintptr, size int64) int32 {
	f := fileAt(file)
	truncate := cast[func(*libc.TLS, uintptr, int64) int32](f.realMethods.FxTruncate)
	f.truncate(int(size))
	return truncate(tls, file, size)
}

// shimSync does not sync the real file, since nothing reads that after a cut.
func shimSync(_ *libc.TLS, file uintptr, _ int32) int32 {
	fileAt(file).sync()
	return sqlite3.SQLITE_OK
}

func shimClose(tls *libc.TLS, file uintptr) int32 {
	f := fileAt(file)
	closeFile := cast[func(*libc.TLS, uintptr) int32](f.realMethods.FxClose)
	shim.files.Delete(file)
	return closeFile(tls, file)
}
