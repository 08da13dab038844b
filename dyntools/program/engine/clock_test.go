package engine

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestClockRepeatsItsLogs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	now := time.UnixMilli(1_700_000_000_000)
	var log []byte
	var readings []int64
	for range 4 {
		now = now.Add(time.Hour)
		c := newClock(func() time.Time { return now }, log)
		for i, want := range readings {
			if got := c.read(); got != want {
				t.Fatalf("reading %d is %d, and was %d", i, got, want)
			}
		}
		if again := c.takeLog(); len(again) > 0 {
			t.Fatalf("repeated readings are logged again: %v", again)
		}
		for range 1000 {
			now = now.Add(time.Duration(random.IntN(1000)-200) * time.Microsecond) // It may be set back.
			readings = append(readings, c.read())
			if got := readings[len(readings)-1]; got != now.UnixMilli() {
				t.Fatalf("it reads %d at %d", got, now.UnixMilli())
			}
			if random.IntN(50) == 0 {
				log = append(log, c.takeLog()...)
			}
		}
		log = append(log, c.takeLog()...)
	}
}

func TestLongWaitHasAShortLog(t *testing.T) {
	began := time.UnixMilli(1_700_000_000_000)
	now := began
	c := newClock(func() time.Time { return now }, nil)
	for waited := time.Duration(0); waited < 24*time.Hour; waited += time.Millisecond + waited/20_000 {
		now = began.Add(waited)
		if behind := now.UnixMilli() - c.read(); behind < 0 || behind > waited.Milliseconds()/1000 {
			t.Fatalf("after %v it is %d ms behind", waited, behind)
		}
	}
	if size := len(c.takeLog()); size > 50_000 {
		t.Errorf("the log has %d bytes", size)
	}
	c.wake()
	now = now.Add(time.Millisecond)
	if c.read() != now.UnixMilli() {
		t.Error("it is still coarse after a result")
	}
}

func FuzzClockLog(f *testing.F) {
	f.Add([]byte{2, 4, 1, 3})
	f.Add([]byte{0, 0, 0xff})
	f.Fuzz(func(_ *testing.T, log []byte) {
		c := newClock(time.Now, log)
		for range 100 {
			c.read()
		}
	})
}
