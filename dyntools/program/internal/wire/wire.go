// Package wire holds the messages between a program's tool and its engine, which
// travel on the engine's stdin and stdout.
package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// Kind says what a message's N and Data mean.
type Kind byte

// The tool sends Start once, and then a Result for each Call.
const (
	// Start has a [Program] as JSON.
	Start Kind = 'S'
	// Result has the JSON value of call N.
	Result Kind = 'R'
)

// The engine sends these. Its last is Done, Failed or Exhausted, in which N is how many
// results it has read.
const (
	// Call has the JSON arguments for tool N of [Program.Tools]. Calls are
	// numbered from 1, in the order sent.
	Call Kind = 'C'
	// Text has piece N, from 0, of one text.
	Text Kind = 'T'
	// Image has a data URL.
	Image Kind = 'I'
	// Clock has the log of the clock's readings since the last one. It comes before the next
	// Call or Idle, and only for a program that has a [Program.Seed].
	Clock Kind = 'K'
	// Idle says that the engine has read N results, and waits for another.
	Idle Kind = 'W'
	// Done says that the program and its calls have ended.
	Done Kind = 'D'
	// Failed has a sentence for the model.
	Failed Kind = 'F'
	// Exhausted says that the program is out of memory.
	Exhausted Kind = 'M'
)

// Program is what an engine runs.
type Program struct {
	Code   string `json:"code"`
	Tools  []Tool `json:"tools"`
	Memory int    `json:"memory"`
	// Seed starts Math.random. It is 0 for a program that is not recorded.
	Seed uint64 `json:"seed"`
	// Clock joins the Clock messages of the program's earlier runs.
	Clock []byte `json:"clock"`
}

// Tool is a member of the program's tools object, under two names that may be
// the same.
type Tool struct {
	Name  string `json:"name"`
	Alias string `json:"alias"`
}

// Message is sent as its kind, N, the length of Data, and Data.
type Message struct {
	Kind Kind
	N    int
	Data []byte
}

// ErrTooLarge is the error for a message that is over a limit.
var ErrTooLarge = errors.New("the message is too large")

const headerSize = 9

// Write sends a message at once.
func Write(w *bufio.Writer, m Message) error {
	header := append(w.AvailableBuffer(), byte(m.Kind))
	header = binary.BigEndian.AppendUint32(header, uint32(m.N))
	header = binary.BigEndian.AppendUint32(header, uint32(min(len(m.Data), math.MaxInt32)))
	_, _ = w.Write(header)
	_, _ = w.Write(m.Data)
	return w.Flush() // a bufio.Writer keeps its first error
}

// Read returns the next message. If its Data is over the limit, Read returns only Kind and N,
// with [ErrTooLarge], and leaves the data unread.
func Read(r io.Reader, limit int) (Message, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Message{}, err
	}
	m := Message{Kind: Kind(header[0]), N: int(binary.BigEndian.Uint32(header[1:]) & math.MaxInt32)}
	size := binary.BigEndian.Uint32(header[5:])
	if int64(size) > int64(limit) {
		return m, ErrTooLarge
	}
	m.Data = make([]byte, size)
	_, err := io.ReadFull(r, m.Data)
	return m, err
}
