package wire

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

func TestStuckReaderDoesNotHoldBackOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, err := dyntools.Open(t.Context(), dyntools.Options{})
		if err != nil {
			t.Fatal(err)
		}
		replies, out := io.Pipe()
		d := Open(t.Context(), rt, strings.NewReader("{}\n{}\n"), out, Limits{100, 4, 100, 100})
		rt.Listen(dyntools.Events{Flush: d.Out.Flush})
		d.Read() // The second line is never taken.
		start := time.Now()
		d.Out.Send(Message{Method: "a"})
		d.Wake()
		if _, err := bufio.NewReader(replies).ReadString('\n'); err != nil || time.Since(start) != 0 {
			t.Errorf("the line came after %v: %v", time.Since(start), err)
		}
		d.Stop()
		d.Shutdown()
		if err := d.Close(zerolog.Nop()); err != nil {
			t.Error(err)
		}
	})
}
