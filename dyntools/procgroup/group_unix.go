//go:build unix

package procgroup

import "syscall"

// group is a process group. Signalling one fails only when nothing in it is
// left that we may signal, so the errors are dropped.
type group struct{ id int }

func (g *group) terminate() {
	_ = syscall.Kill(-g.id, syscall.SIGTERM)
	_ = syscall.Kill(-g.id, syscall.SIGCONT) // a suspended process acts on nothing else
}

func (g *group) kill() { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

// exists reports whether the group has a member, if only a zombie.
func (g *group) exists() bool { return syscall.Kill(-g.id, 0) == nil }
