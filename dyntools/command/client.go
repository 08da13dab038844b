package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/launch"
)

// reapTimeout is far longer than it takes to kill the commands of a sidecar that has died.
const reapTimeout = 5 * time.Second

var (
	errUnreachable = errors.New("the sidecar that started this command cannot be reached")
	errLost        = errors.New("the connection to the sidecar was lost")
)

// Question is what a command asks a person.
type Question struct {
	Text string
	// Choices are suggestions for a text answer.
	Choices []string
	// Schema makes the question a form: the JSON Schema of an object.
	Schema json.RawMessage
}

// Ask is for a helper process that a command tool has started. It puts a
// question to a person and returns the answer, which for a form is JSON text. If
// the person declines, the error is a [*dyntools.DeclinedError].
//
// A script must never mistake a stop or a crash for a refusal. So Ask makes this process
// ignore SIGTERM from then on. If the call is stopped or the sidecar dies, Ask does not return
// until ctx ends, and the process is killed with its group in the meantime.
func Ask(ctx context.Context, question Question) (answer string, err error) {
	if len(question.Schema) > 0 {
		if err := jsonv2.Unmarshal(question.Schema, new(jsontext.Value)); err != nil {
			return "", fmt.Errorf("the form's schema is not JSON: %w", err)
		}
	} else {
		question.Schema = nil
	}
	r := request{Ask: true, Text: question.Text, Choices: question.Choices, Schema: question.Schema}
	address, message, err := encodeRequest(r)
	if err != nil {
		return "", err
	}
	signal.Ignore(syscall.SIGTERM)
	return await(ctx, address, message)
}

// await sends a question and waits for the answer. If the sidecar has crashed, it waits to be
// killed instead of returning an error, since the script could act on the error.
func await(ctx context.Context, address string, message []byte) (string, error) {
	answer, err := exchange(ctx, address, message)
	switch {
	case errors.Is(err, errLost):
		// Without a timer, the Go runtime would report this wait as a deadlock.
		for pause(ctx, time.Hour) {
			continue
		}
		return "", ctx.Err()
	case errors.Is(err, errUnreachable):
		// If the sidecar has just died, this process is killed during the pause. If it survives, its
		// call had already ended, and it is safe to return the error.
		pause(ctx, reapTimeout)
	}
	return answer, err
}

// Progress is for a helper process that a command tool has started. It tells the
// host how the call is going, and returns once the host has taken the message.
func Progress(ctx context.Context, text string) error {
	address, message, err := encodeRequest(request{Text: text})
	if err != nil {
		return err
	}
	_, err = exchange(ctx, address, message)
	return err
}

// Inside reports whether this process descends from a command tool.
func Inside() bool { return os.Getenv(launch.ChannelVariable) != "" }

// encodeRequest adds the call's token to r, and returns the channel's address and r as JSON.
func encodeRequest(r request) (address string, message []byte, err error) {
	token, address, found := strings.Cut(os.Getenv(launch.ChannelVariable), ":")
	if !found {
		return "", nil, errors.New("this works only inside a command tool: " + launch.ChannelVariable + " is not set")
	}
	r.Token = token
	message, err = jsonv2.Marshal(r, jsontext.AllowInvalidUTF8(true))
	if err == nil && len(message) > requestLimit {
		err = fmt.Errorf("the message of %d bytes is over the limit of %d KiB", len(message), requestLimit>>10)
	}
	return address, message, err
}

// exchange sends one request on a new connection, and reads the reply.
func exchange(ctx context.Context, address string, message []byte) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
	if err != nil {
		return "", fmt.Errorf("%w: %w", errUnreachable, err)
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	var r reply
	_, err = conn.Write(message)
	if err == nil {
		err = jsonv2.UnmarshalDecode(jsontext.NewDecoder(conn), &r)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return "", errLost
	case r.Declined != nil:
		return "", r.Declined
	case r.Error != "":
		return "", errors.New(r.Error)
	}
	return r.Answer, nil
}

// pause sleeps for the duration. It returns false if ctx ends first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
