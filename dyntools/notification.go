package dyntools

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/notifier"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Target is a place where people are told of this runtime's calls. Package notify has the usual ones.
//
// A notification is stored with what it tells of, and is sent at least once. Any runtime on the same
// state that has a target with the same Key may send it, also after a crash. No call waits for that.
type Target struct {
	// Key is the same for the same place, in every process. Only a digest of it is stored.
	Key string
	// Name stands for it in the log, and must hold no secret.
	Name string
	// On are the topics that it wants. The default is all.
	On []protocol.Topic
	// Secrets are added to the runtime's.
	Secrets []string
	// Send returns nil once a notification has arrived, and should return soon after ctx ends.
	// After an error, the same notification comes again later.
	Send func(ctx context.Context, notification protocol.Notification) error
}

// closingPatience is how long a runtime that is closing goes on sending notifications.
const closingPatience = 2 * time.Second

func (t Target) id() string {
	sum := digest([]byte("target"), []byte(t.Key))
	return hex.EncodeToString(sum[:12])
}

func checkTargets(targets []Target) error {
	for _, t := range targets {
		if t.Key == "" || t.Send == nil {
			return errors.New("a target of notifications needs a Key and a Send")
		}
		for _, topic := range t.On {
			if !slices.Contains(protocol.Topics(), topic) {
				return fmt.Errorf("the target %q: a topic must be one of %v, not %q", t.Name, protocol.Topics(), topic)
			}
		}
	}
	return nil
}

// subscriptionsOf joins the topics of targets that are the same place.
func subscriptionsOf(targets []Target) persist.Subscriptions {
	subscriptions := persist.Subscriptions{}
	for _, t := range targets {
		topics := t.On
		if len(topics) == 0 {
			topics = protocol.Topics()
		}
		subscriptions[t.id()] = append(subscriptions[t.id()], topics...)
	}
	return subscriptions
}

func (rt *Runtime) startNotifier() *notifier.Notifier {
	options := notifier.Options{Store: rt.store, Queue: rt.queue, Log: rt.options.Log}
	for _, t := range rt.options.Notify {
		id := t.id()
		if !slices.ContainsFunc(options.Targets, func(other notifier.Target) bool { return other.ID == id }) {
			options.Targets = append(options.Targets, notifier.Target{ID: id, Name: t.Name, Send: t.Send})
		}
	}
	return notifier.Start(options)
}
