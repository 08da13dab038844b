package rpc_test

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
	"github.com/toolsidecar/toolsidecar/rpc"
)

// BenchmarkEcho is for profiles. conformance/bench has the figures.
func BenchmarkEcho(b *testing.B) {
	const prose = " A line of plain text, with a \"quoted\" word, that ends in a break.\n"
	for _, load := range []struct{ window, size int }{{64, 32}, {1, 1 << 20}} {
		b.Run(fmt.Sprint(load.size), func(b *testing.B) {
			echo, _ := builtin.Tool("echo")
			rt, err := dyntools.Open(b.Context(), dyntools.Options{Tools: []*dyntools.Tool{echo}})
			if err != nil {
				b.Fatal(err)
			}
			in, requests := io.Pipe()
			replies, out := io.Pipe()
			served := make(chan error)
			go func() { served <- rpc.Serve(b.Context(), rt, in, out, rpc.Options{}) }()
			text := strconv.Quote(strings.Repeat(prose, load.size/len(prose)+1)[:load.size])
			batch := []byte(strings.Repeat(`{"id":1,"method":"item/tool/call","params":{"threadId":"t","turnId":"1","callId":"c","tool":"echo","arguments":{"text":`+text+"}}}\n", load.window))
			reader := bufio.NewReaderSize(replies, 2<<20)
			b.ReportAllocs()
			for sent := 0; sent < b.N; sent += load.window {
				_, _ = requests.Write(batch) // the read below fails if this does
				for range load.window {
					if line, err := reader.ReadSlice('\n'); len(line) < len(text) {
						b.Fatalf("%.200s: %v", line, err)
					}
				}
			}
			_ = requests.Close()
			if err := <-served; err != nil {
				b.Fatal(err)
			}
		})
	}
}
