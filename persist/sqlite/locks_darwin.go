package sqlite

// F_OFD_SETLK and F_OFD_GETLK, which golang.org/x/sys does not name for macOS.
const (
	setOFDLock = 90
	getOFDLock = 92
)
