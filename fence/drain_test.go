package fence

import (
	"fmt"
	"strconv"
	"testing"
)

// BenchmarkInterrupt admits, interrupts and finishes one task beside others,
// half of them in other turns of its own thread.
func BenchmarkInterrupt(b *testing.B) {
	for _, others := range []int{10, 10_000} {
		b.Run(fmt.Sprintf("others=%d", others), func(b *testing.B) {
			f := New[int](10_000)
			admit := func(thread, turn string) *Task[int] {
				task, err := f.Admit(Scope{Thread: thread, Turn: turn}, 0)
				if err != nil {
					b.Fatal(err)
				}
				return task
			}
			for i := range others / 2 {
				admit("thread", fmt.Sprint("other", i))
				admit(fmt.Sprint("other", i), "turn")
			}
			for i := 0; b.Loop(); i++ {
				turn := strconv.Itoa(i)
				task := admit("thread", turn)
				if stopped := f.Interrupt("thread", turn).Stopped; len(stopped) != 1 {
					b.Fatalf("stopped %d tasks", len(stopped))
				}
				task.Finish()
			}
		})
	}
}
