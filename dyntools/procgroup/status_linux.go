package procgroup

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
)

// The places in /proc/PID/stat of the fields that follow the name.
const (
	fieldState   = 0
	fieldParent  = 1
	fieldGroup   = 2
	fieldSession = 3
	fieldThreads = 17
	fieldStarted = 19
)

// status is what /proc says of a process.
type status struct {
	member
	parent, group, session int
	ended                  bool // it only waits to be reaped
}

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func readStatus(pid int) (status, error) {
	line, err := os.ReadFile(procFile(pid, "stat"))
	if err != nil {
		return status{}, err
	}
	return parseStatus(pid, line)
}

func parseStatus(pid int, line []byte) (status, error) {
	// The name is in parentheses, and may hold any byte.
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) <= fieldStarted {
		return status{}, errors.New("a process's status is cut short")
	}
	s := status{member: member{pid: pid}}
	var errs [4]error
	s.parent, errs[0] = strconv.Atoi(fields[fieldParent])
	s.group, errs[1] = strconv.Atoi(fields[fieldGroup])
	s.session, errs[2] = strconv.Atoi(fields[fieldSession])
	s.started, errs[3] = strconv.ParseUint(fields[fieldStarted], 10, 64)
	// A process shows as a zombie once its first thread has ended, though others may run.
	s.ended = fields[fieldState] == "Z" && fields[fieldThreads] == "1"
	return s, errors.Join(errs[:]...)
}
