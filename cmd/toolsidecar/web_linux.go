package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// forbidInspection keeps the user's other processes out of this one's memory, and out of its stdin and
// stdout under /proc. It also rules out a core file.
func forbidInspection() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("keep other processes from inspecting this one: %w", err)
	}
	return nil
}

// isSystemLog reports whether a file is the stream that systemd stores in its journal.
func isSystemLog(file fs.FileInfo) bool {
	stat, ok := file.Sys().(*syscall.Stat_t)
	return ok && os.Getenv("JOURNAL_STREAM") == fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

// foregroundInput returns stdin. In a shell's background, a read waits for the foreground
// where it would otherwise stop the whole process.
func foregroundInput() io.Reader {
	signal.Ignore(syscall.SIGTTIN)
	return patientStdin{}
}

type patientStdin struct{}

func (patientStdin) Read(buffer []byte) (int, error) {
	for {
		n, err := os.Stdin.Read(buffer)
		if !errors.Is(err, syscall.EIO) {
			return n, err
		}
		time.Sleep(time.Second)
	}
}
