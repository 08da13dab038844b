package wire

import (
	"bufio"
	"bytes"
	"testing"
)

// FuzzRead checks that what is read is within the limit, and is written the same.
func FuzzRead(f *testing.F) {
	f.Add([]byte("T\x00\x00\x00\x01\x00\x00\x00\x02hi and more"))
	f.Add([]byte("T\x00\x00\x00\x01\x00\x00\x00\x09past four"))
	f.Add([]byte("C\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		m, err := Read(bytes.NewReader(stream), 4)
		if len(m.Data) > 4 || m.N < 0 {
			t.Fatalf("got %+v", m)
		}
		if err != nil {
			return
		}
		stream = bytes.Clone(stream)
		stream[1] &= 0x7f // N has 31 bits
		var again bytes.Buffer
		if err := Write(bufio.NewWriter(&again), m); err != nil || !bytes.HasPrefix(stream, again.Bytes()) {
			t.Fatalf("%q became %q, %v", stream, again.Bytes(), err)
		}
	})
}
