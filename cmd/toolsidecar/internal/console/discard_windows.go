package console

import (
	"os"

	"golang.org/x/sys/windows"
)

// discardInput drops what has been typed at a terminal and not yet read.
func discardInput(terminal *os.File) {
	_ = windows.FlushConsoleInputBuffer(windows.Handle(terminal.Fd()))
}
