package proxy

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/coder/websocket"

	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// messageStream shows a WebSocket's messages as lines. Read and Write may run
// at once, but neither twice.
type messageStream struct {
	ctx  context.Context
	conn *websocket.Conn

	reading io.Reader // the rest of a message
	writing []byte    // the start of a line
}

func (m *messageStream) Read(p []byte) (n int, err error) {
	for n == 0 && len(p) > 0 {
		if m.reading == nil {
			_, message, err := m.conn.Reader(m.ctx)
			if err != nil {
				return 0, err
			}
			m.reading = io.MultiReader(oneLine{message}, strings.NewReader("\n"))
		}
		if n, err = m.reading.Read(p); errors.Is(err, io.EOF) {
			m.reading = nil
		} else if err != nil {
			return n, err
		}
	}
	return n, nil
}

func (m *messageStream) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if m.writing = append(m.writing, piece...); !bytes.HasSuffix(piece, []byte("\n")) {
			break
		}
		line := wire.Trim(m.writing)
		if m.writing = nil; len(line) == 0 {
			continue
		}
		if err := m.conn.Write(m.ctx, websocket.MessageText, line); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// oneLine turns newlines, which in JSON can only be spacing, into spaces.
type oneLine struct{ io.Reader }

func (o oneLine) Read(p []byte) (int, error) {
	n, err := o.Reader.Read(p)
	for i, b := range p[:n] {
		if b == '\n' {
			p[i] = ' '
		}
	}
	return n, err
}
