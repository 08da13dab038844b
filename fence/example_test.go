package fence_test

import (
	"fmt"

	"github.com/toolsidecar/toolsidecar/fence"
)

// admit adds a task that carries its own name, or prints why it cannot.
func admit(f *fence.Fence[string], thread, turn, name string) *fence.Task[string] {
	task, err := f.Admit(fence.Scope{Workspace: "workspace", Thread: thread, Turn: turn}, name)
	if err != nil {
		fmt.Printf("%s: %v\n", name, err)
	}
	return task
}

func ExampleFence_Interrupt() {
	f := fence.New[string](10)
	running, answering := admit(f, "thread", "1", "running"), admit(f, "thread", "1", "answering")
	answering.Hold(fence.Response)
	admit(f, "other thread", "1", "stuck")

	drain := f.Interrupt("thread", "1")
	drain.OnDone(func() { fmt.Println("drained") })
	fmt.Println(drain.Stopped, "may respond:", running.Hold(fence.Response))
	admit(f, "thread", "1", "late")
	running.Finish()
	answering.Finish()
	fmt.Println("the response is sent")
	answering.Release(fence.Response)
	// Output:
	// [running] may respond: false
	// late: the turn was interrupted
	// the response is sent
	// drained
}

func ExampleFence_Complete() {
	f := fence.New[string](10)
	admit(f, "thread", "1", "in flight")
	fmt.Println(f.Complete("thread", "1").Stopped)
	fmt.Println("background:", admit(f, "thread", "1", "script").Background())
	fmt.Println(f.Interrupt("thread", "2").Stopped)
	admit(f, "thread", "1", "script again")
	// Output:
	// [in flight]
	// background: true
	// [script]
	// script again: the turn was interrupted
}

func ExampleFence_Stop() {
	f := fence.New[string](10)
	givenUp, sibling := admit(f, "thread", "1", "given up"), admit(f, "thread", "1", "sibling")
	fmt.Println(f.Stop(givenUp).Stopped, sibling.Stopped(), admit(f, "thread", "1", "later").Stopped())
	// Output: [given up] false false
}

func ExampleFence_StopThread() {
	f := fence.New[string](10)
	admit(f, "thread", "1", "in flight")
	fmt.Println(f.StopThread("thread").Stopped, admit(f, "thread", "1", "later").Stopped())
	// Output: [in flight] false
}

func ExampleFence_CloseWorkspace() {
	f := fence.New[string](10)
	admit(f, "busy", "1", "in flight")
	fmt.Println(f.CloseWorkspace("workspace", []string{"idle"}).Stopped)
	f.OpenThread("workspace", "busy")
	fmt.Println(admit(f, "busy", "2", "declared again").Value)
	admit(f, "idle", "1", "later")
	// Output:
	// [in flight]
	// declared again
	// later: the thread is closed until it is declared again
}

func ExampleTask_Abandon() {
	f := fence.New[string](10)
	admit(f, "thread", "1", "stuck")
	drain := f.Close()
	drain.OnDone(func() { fmt.Printf("drained, with %+v\n", f.Counts()) })
	for _, task := range drain.Left() { // at the timeout
		task.Abandon()
	}
	admit(f, "other thread", "1", "later")
	// Output:
	// drained, with {Tasks:1 Responses:0 Publications:0 Generations:1}
	// later: the sidecar is shutting down
}

func ExampleNew() {
	f := fence.New[string](2)
	for _, turn := range []string{"1", "2", "3"} {
		f.Interrupt("thread", turn)
	}
	fmt.Println(admit(f, "thread", "1", "forgotten").Value)
	admit(f, "thread", "2", "remembered")
	// Output:
	// forgotten
	// remembered: the turn was interrupted
}
