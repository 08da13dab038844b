//go:build unix

package dyntools_test

import (
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// refusingWorker takes no job, and gives its name as the cause.
func refusingWorker(name string) *dyntools.Worker {
	return &dyntools.Worker{Command: []string{"sh", "-c", `cat >/dev/null; echo '{"Error":"` + name + `"}'`}}
}

func TestEachToolHasThePresentWorkerOfItsProject(t *testing.T) {
	inWorker := func(name string) []*dyntools.Tool {
		return []*dyntools.Tool{tool(name, mirror, dyntools.Background(), dyntools.RunsInWorker())}
	}
	h := newHost(t, inProjects(dyntools.Options{Worker: refusingWorker("the first")}), inWorker("mine")...)
	project := dyntools.Project{Name: "a", Tools: inWorker("theirs"), Worker: refusingWorker("that of the project")}
	is(t, h.SetProject(t.Context(), project), nil)
	h.place("t", "a")
	h.call("t/1/a", "mine", "{}").fails(t, "the first")
	is(t, h.Reload(t.Context(), dyntools.Options{Tools: inWorker("mine"), Worker: refusingWorker("the second")}), nil)
	h.call("t/1/b", "mine", "{}").fails(t, "the second")
	h.call("t/1/c", "theirs", "{}").fails(t, "that of the project")
}
