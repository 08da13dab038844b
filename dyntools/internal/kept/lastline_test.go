package kept

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLastLineComesTwiceASecondAndOnlyWhenItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		reports := make(chan string, 100)
		mask := strings.NewReplacer("hunter2", "[masked]").Replace
		watch := NewLastLine(mask, func(line string) { reports <- fmt.Sprint(time.Since(began), " ", line) })
		stdout := watch.NewTail()
		stderr := watch.NewTail()
		for _, step := range []struct {
			to   *Tail
			text string
			wait time.Duration
		}{
			{stdout, "one\n", 100 * time.Millisecond},
			{stdout, "\x1b[1mtwo\x1b[0m\r\n\n", 500 * time.Millisecond},
			{stderr, "10%\r20%\r", 2400 * time.Millisecond},
			{stderr, "20%\r", time.Second},
			{stdout, "hun\x1b[31mter2", time.Second},
			{stdout, "\n" + strings.Repeat("é", 500), 100 * time.Millisecond},
			{stdout, "\nunseen\n", 0},
		} {
			step.to.Add([]byte(step.text))
			time.Sleep(step.wait)
		}
		watch.Stop()
		time.Sleep(time.Minute)
		close(reports)
		var got []string
		for report := range reports {
			got = append(got, report)
		}
		equal(t, strings.Join(got, "|"), "500ms two|1s 20%|4s [masked]|5s "+strings.Repeat("é", 98)+"…")
		if watch.timer.Stop() {
			t.Error("a timer runs")
		}
	})
}

func TestLastLineHoldsUpNoStreamAndSleepsWhenSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := make(chan string)
		watch := NewLastLine(unmasked, func(line string) { reports <- line })
		stdout := watch.NewTail()
		for i := range 100 {
			stdout.Add(fmt.Appendln(nil, i))
			time.Sleep(time.Second)
		}
		equal(t, <-reports+" "+<-reports, "0 99")
		synctest.Wait()
		if watch.timer != nil {
			t.Error("a timer runs")
		}
	})
}
