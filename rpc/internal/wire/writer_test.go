package wire

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

func TestWriterHoldsItsSendersBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unread, w := io.Pipe()
		o := NewWriter(w, func() {})
		go o.Run()
		fill := func(await func()) <-chan struct{} {
			done := make(chan struct{})
			go func() {
				defer close(done)
				for line := make([]byte, 1<<16); o.size < 2*ownLimit && !o.closed; await() {
					o.Put(line)
				}
			}()
			synctest.Wait()
			return done
		}
		passing := fill(o.AwaitRoomToPass)
		if o.size != PassLimit+1<<16 {
			t.Errorf("passing frames took %d bytes", o.size)
		}
		own := fill(o.AwaitRoom)
		if o.size != ownLimit+2<<16 { // the longest line is not counted
			t.Errorf("own frames took %d bytes", o.size)
		}
		o.Drain(time.Second)
		<-passing
		<-own
		_ = unread.Close()
	})
}

func TestSend(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out, nil)
	large := jsontext.Value(`"` + strings.Repeat("x", MaxReused) + `"`)
	w.Send(Message{Method: "a"})
	w.Send(Message{ID: "1.50", Result: large})
	w.OmitVersion = true
	w.Send(Message{ID: `"b"`, Method: "b", Params: jsontext.Value("[]")})
	w.Put([]byte("as it is\r\n"))
	w.Send(Message{Error: jsontext.Value("{}")})
	w.Flush()
	want := `{"jsonrpc":"2.0","method":"a"}` + "\n" +
		`{"jsonrpc":"2.0","id":1.50,"result":` + string(large) + "}\n" +
		`{"id":"b","method":"b","params":[]}` + "\nas it is\r\n" +
		`{"error":{}}` + "\n"
	if out.String() != want {
		t.Errorf("got %.200q", strings.ReplaceAll(out.String(), "xx", ""))
	}
}
