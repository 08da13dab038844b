package procgroup

import (
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// reaper needs no process here: Windows kills a job when its last handle closes.
type reaper struct{}

// group is a job object. Its handle is closed when it is collected.
type group struct {
	id  uint32
	job windows.Handle
}

// start runs cmd in a new job that dies with this process. A job holds all descendants.
func (*reaper) start(cmd *exec.Cmd, _ scope) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	g := &group{job: job}
	runtime.AddCleanup(g, func(job windows.Handle) { _ = windows.CloseHandle(job) }, job)
	if err := g.limit(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err != nil {
		return nil, fmt.Errorf("set up a job object: %w", err)
	}
	var attributes syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attributes = *cmd.SysProcAttr
	}
	attributes.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP
	cmd.SysProcAttr = &attributes
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g.id = uint32(cmd.Process.Pid)
	if err := g.assign(); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("put the process in a job object: %w", err)
	}
	return g, nil
}

// release lets a group outlive this process.
func (*reaper) release(g *group) { _ = g.limit(0) }

func (*reaper) close() error { return nil }

func (g *group) assign() error {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.SYNCHRONIZE
	process, err := windows.OpenProcess(access, false, g.id)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	err = windows.AssignProcessToJobObject(g.job, process)
	if event, _ := windows.WaitForSingleObject(process, 0); event == windows.WAIT_OBJECT_0 {
		return nil // one that has ended cannot be assigned, and need not be
	}
	return err
}

func (g *group) limit(flags uint32) error {
	defer runtime.KeepAlive(g)
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	var pinner runtime.Pinner // the address is passed as a number
	defer pinner.Unpin()
	pinner.Pin(&limits)
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	return err
}

func (g *group) terminate() { _ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, g.id) }

func (g *group) kill() {
	defer runtime.KeepAlive(g)
	_ = windows.TerminateJobObject(g.job, 1)
}

func (g *group) runs() bool {
	defer runtime.KeepAlive(g)
	var accounts struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		times                                 [4]int64
		pageFaults, total, active, terminated uint32
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&accounts)
	err := windows.QueryInformationJobObject(g.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounts)), uint32(unsafe.Sizeof(accounts)), nil)
	return err == nil && accounts.active > 0
}

func (*group) leaderEnded() {}
