// Package notify has the usual places where people are told of questions, jobs and unknown
// outcomes: a [Command], and a [Webhook] that is signed or goes to a chat. Put them in
// [dyntools.Options.Notify]. docs/notifications.md has what they are sent.
package notify

import (
	"errors"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func encode(value any) ([]byte, error) {
	return jsonv2.Marshal(value, protocol.Lenient())
}

func fault(key, cause string) error {
	return &dyntools.ConfigError{Key: key, Err: errors.New(cause)}
}
